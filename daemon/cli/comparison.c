/* Writes a comparison as text, Markdown or JSON. */
#include "cli/comparison.h"

#include "format/change_table.h"
#include "format/escape.h"
#include "format/figures.h"
#include "format/table.h"
#include "view/common/json.h"

#include <math.h>

#define LIKELY 0.9

enum {
    TEXT_ROWS = 20,
    JSON_ROWS = 100,
    CELL_COUNT = 8
};

static const struct table_column columns[CELL_COUNT + 1] = {
    {"Change"},
    {"Growth"},
    {"Base"},
    {"New"},
    {"Share"},
    {"Confidence"},
    {"Verdict", TABLE_LEFT},
    {"Function", TABLE_LEFT},
};

unsigned comparison_regressions(const struct comparison *comparison)
{
    unsigned count = 0;

    for (guint i = 0; i < comparison->judgements->len; i++)
        count += comparison_judgement(comparison, i)->is_regression;
    return count;
}

char *comparison_verdict(const struct comparison *comparison)
{
    guint total = comparison->changes.rows->len;
    bool has_total = comparison_judgement(comparison, total)->is_regression;
    unsigned functions = comparison_regressions(comparison) - has_total;
    GString *text = g_string_new(NULL);
    bool is_open = false;

    for (guint i = 0; i <= total; i++) {
        const struct judgement *judgement = comparison_judgement(comparison, i);
        is_open |= judgement->is_above && judgement->confidence > LIKELY;
    }
    if (functions > 0)
        g_string_append_printf(text, "%u function%s%s", functions, functions > 1 ? "s" : "",
                               has_total ? " and the total" : "");
    else
        g_string_append(text, has_total ? "The total" : "Nothing");
    g_string_append(text, " grew by more than ");
    if (comparison->has_gate)
        g_string_append_printf(text, "%g%% and by more than ", 100 * comparison->gate.threshold);
    g_string_append(text, "the noise.");
    if (is_open && functions == 0 && !has_total)
        g_string_append(text, " Some growth is within the noise: more runs would tell.");
    return g_string_free(text, false);
}

static char *describe_method(const struct comparison *comparison)
{
    const struct gate_settings *gate = &comparison->gate;
    bool is_single = gate->runs[0] + gate->runs[1] == 2;
    GString *text = g_string_new(NULL);

    if (is_single)
        g_string_append(text, "One run of each");
    else
        g_string_append_printf(text, "The mean of %u base and %u new runs", gate->runs[true],
                               gate->runs[false]);
    g_string_append_printf(text, ", scale=%s. The noise is that of sampling%s",
                           profile_scale_name(comparison->diff),
                           is_single ? "" : " and between these runs");
    if (gate->noise > 0)
        g_string_append_printf(text,
                               ", and single runs are assumed to differ by up to %g%% (--noise).",
                               100 * gate->noise);
    else
        g_string_append(
            text, is_single ? " alone; if weights are times, give --noise or several runs." : ".");
    return g_string_free(text, false);
}

static char *describe_weight(const struct profile *diff, double weight)
{
    if (diff->info.ns_per_weight > 0 && weight != 0)
        return figure_nanoseconds(weight * diff->info.ns_per_weight);
    return weight == 0 ? g_strdup("0")
                       : figure_weight(&diff->info, fabs(weight) >= 10 ? round(weight) : weight);
}

static const char *verdict_word(const struct judgement *judgement)
{
    if (judgement->took_over)
        return "moved here";
    if (!judgement->is_certain)
        return "within noise";
    return judgement->is_regression ? "regression" : judgement->growth > 0 ? "grew" : "shrank";
}

/* The row after the last function's is the total's. */
static char **cells_of(const struct comparison *comparison, guint index)
{
    const struct changes *changes = &comparison->changes;
    const struct function_change *row =
        index < changes->rows->len ? changes_row(changes, index) : NULL;
    const struct judgement *judgement = comparison_judgement(comparison, index);
    struct measure whole = changes->noise.whole;
    struct measure cost = row ? row->cost : whole;
    g_autofree char *change = describe_weight(comparison->diff, cost.weight - cost.base);
    char *cells[CELL_COUNT + 1] = {
        g_strconcat(cost.weight > cost.base ? "+" : "", change, NULL),
        isfinite(judgement->growth) ? g_strdup_printf("%+.1f%%", 100 * judgement->growth)
                                    : g_strdup("new"),
        describe_weight(comparison->diff, cost.base),
        describe_weight(comparison->diff, cost.weight),
        row ? g_strdup_printf("%.1f%% to %.1f%%", 100 * cost.base / (whole.base ?: 1),
                              100 * cost.weight / (whole.weight ?: 1))
            : g_strdup("-"),
        judgement->confidence > 0.9999 ? g_strdup(">99.99%")
                                       : g_strdup_printf("%.2f%%", 100 * judgement->confidence),
        g_strdup(verdict_word(judgement)),
        row ? change_table_name(comparison->diff, row) : g_strdup("[total]"),
    };

    return g_memdup2(cells, sizeof(cells));
}

/* Indexes for cells_of(). A regression is never cut off, since it fails the gate. */
static GArray *rows_to_show(const struct comparison *comparison)
{
    GArray *rows = g_array_new(false, false, sizeof(guint));
    guint limit = comparison->selection->limit ?: TEXT_ROWS;

    for (guint i = 0; i <= comparison->changes.rows->len; i++)
        if (i < limit || i == comparison->changes.rows->len ||
            comparison_judgement(comparison, i)->is_regression)
            g_array_append_val(rows, i);
    return rows;
}

static void write_footer(const struct comparison *comparison, FILE *out)
{
    g_autofree char *method = describe_method(comparison);

    fprintf(out, "\n%s\n", method);
    for (int is_base = 2; is_base-- > 0;) {
        const struct quality *quality = &comparison->sides[is_base].quality;
        double missing = quality->lost_share + quality->pending_share;
        if (missing > 0 || quality->stacks.incomplete >= 0.01)
            fprintf(out, "Of the %s samples, %.1f%% are lost, and %.1f%% have incomplete stacks.\n",
                    is_base ? "base" : "new", 100 * missing, 100 * quality->stacks.incomplete);
    }
}

int comparison_write_text(FILE *out, void *context, struct error *error)
{
    const struct comparison *comparison = context;
    g_autofree char *verdict = comparison_verdict(comparison);
    g_autoptr(GArray) rows = rows_to_show(comparison);
    g_autoptr(Table) table = table_new(columns);

    for (guint i = 0; i < rows->len; i++) {
        g_auto(GStrv) cells = cells_of(comparison, g_array_index(rows, guint, i));
        for (char **cell = cells; *cell; cell++)
            table_cell(table, "%s", *cell);
    }
    fprintf(out, "%s\n\n", verdict);
    table_write(table, comparison->judgements->len - rows->len, "", out);
    write_footer(comparison, out);
    return 0;
}

/* As code, a name cannot make a link, a mention or a new cell. */
static void write_markdown_name(FILE *out, const char *name)
{
    g_autofree char *plain = g_strdelimit(escape_terminal(name), "`", '\'');
    g_autoptr(GString) text = g_string_new(plain);

    g_string_replace(text, "\\|", "\\ |", 0);
    g_string_replace(text, "|", "\\|", 0);
    fprintf(out, "| `%s` |\n", text->str);
}

int comparison_write_markdown(FILE *out, void *context, struct error *error)
{
    const struct comparison *comparison = context;
    g_autofree char *verdict = comparison_verdict(comparison);
    g_autoptr(GArray) rows = rows_to_show(comparison);

    fprintf(out, "**%s**\n\n", verdict);
    for (size_t i = 0; i < CELL_COUNT; i++)
        fprintf(out, "| %s ", columns[i].heading);
    fputs("|\n", out);
    for (size_t i = 0; i < CELL_COUNT; i++)
        fputs(columns[i].align == TABLE_LEFT ? "|---" : "|--:", out);
    fputs("|\n", out);
    for (guint i = 0; i < rows->len; i++) {
        g_auto(GStrv) cells = cells_of(comparison, g_array_index(rows, guint, i));
        for (size_t cell = 0; cell < CELL_COUNT - 1; cell++) {
            /* A file names its own unit. */
            g_autofree char *safe = g_strdelimit(escape_terminal(cells[cell]), "|`<[@", ' ');
            fprintf(out, "| %s ", safe);
        }
        write_markdown_name(out, cells[CELL_COUNT - 1]);
    }
    if (rows->len < comparison->judgements->len)
        fprintf(out, "\n%u more rows are left out.\n", comparison->judgements->len - rows->len);
    write_footer(comparison, out);
    return 0;
}

static json_t *describe_side(const struct comparison *comparison, bool is_base)
{
    const struct comparison_side *side = &comparison->sides[is_base];
    json_t *quality = quality_to_json(&side->quality);

    /* A file does not say when it was collected. */
    json_object_update_missing_new(quality, json_pack("{si s[]}", "resolution_ns", 0, "gaps"));
    return json_pack("{so so so sI si}", "from", json_time(side->from_ns), "to",
                     json_time(side->to_ns), "quality", quality, "covered_ns",
                     (json_int_t)side->quality.covered_ns, "runs",
                     (int)comparison->gate.runs[is_base]);
}

static json_t *describe_judgement(const struct judgement *judgement)
{
    return json_pack(
        "{so so sb}", "growth",
        isfinite(judgement->growth) ? json_real(round(judgement->growth * 1e4) / 1e4) : json_null(),
        "confidence", json_ratio(judgement->confidence, 1), "regression", judgement->is_regression);
}

static uint32_t json_limit(const struct comparison *comparison)
{
    uint32_t limit = comparison->selection->limit ?: JSON_ROWS;

    for (guint i = limit; i < comparison->changes.rows->len; i++)
        if (comparison_judgement(comparison, i)->is_regression)
            limit = i + 1;
    return limit;
}

static const char *unit_of(const struct profile_info *info)
{
    if (info->ns_per_weight > 0)
        return UNIT_NANOSECONDS;
    return g_str_equal(info->unit, UNIT_BYTES) ? UNIT_BYTES : UNIT_COUNT;
}

int comparison_write_json(FILE *out, void *context, struct error *error)
{
    const struct comparison *comparison = context;
    const struct profile *diff = comparison->diff;
    json_auto_t *json = describe_side(comparison, false);
    json_t *base = describe_side(comparison, true);
    json_t *gate =
        describe_judgement(comparison_judgement(comparison, comparison->changes.rows->len));
    size_t index = 0;
    json_t *row = NULL;

    json_object_set_new(base, "total", weight_to_json(diff, comparison->changes.noise.whole.base));
    json_object_update_new(
        json, json_pack("{so ss ss s{so si sf}}", "base", base, "kind",
                        sample_kinds[diff->info.kind < KIND_COUNT ? diff->info.kind
                                                                  : comparison->selection->kind]
                            .name,
                        "unit", unit_of(&diff->info), "gate", "total", gate, "regressions",
                        (int)comparison_regressions(comparison), "assumed_noise",
                        comparison->gate.noise));
    change_table_add_json(diff, &comparison->changes, json_limit(comparison), json);
    json_array_foreach(json_object_get(json, "changes"), index, row)
        json_object_update_new(row, describe_judgement(comparison_judgement(comparison, index)));
    json_dumpf(json, out,
               comparison->selection->pretty ? (ANSWER_JSON_FLAGS & ~JSON_COMPACT) | JSON_INDENT(2)
                                             : ANSWER_JSON_FLAGS);
    fputc('\n', out);
    return 0;
}
