/* Writes a profile in any format, and its functions and changes as tables. */
#include "view/common/write.h"
#include "format/flat.h"
#include "format/format.h"
#include "profile/filter.h"
#include "profile/frame_text.h"
#include "profile/functions.h"
#include "view/stacks/stacks.h"

static void add_covered(const struct stacks *stacks, json_t *json)
{
    json_object_set_new(json, "covered_ns", json_integer(stacks->answer.quality.covered_ns));
}

static json_t *describe_base(const struct stacks *base)
{
    json_t *json = answer_common_json(&base->answer);
    add_covered(base, json);
    return json;
}

static void write_flat_quality(const void *answer, FILE *out)
{
    const struct stacks *stacks = answer;
    json_auto_t *json = answer_common_json(answer);
    if (stacks->base)
        json_object_set_new(json, "base", describe_base(stacks->base));
    add_covered(stacks, json);
    json_dumpf(json, out, ANSWER_JSON_FLAGS | JSON_EMBED);
}

int stacks_write(const void *answer, const struct format *format, FILE *out, struct error *error)
{
    const struct stacks *stacks = answer;
    const struct selection *selection = stacks->answer.selection;
    if (!g_str_equal(format->name, "flat"))
        return format_write(format, stacks->profile, selection, out, error);

    /* The dashboard reads this format, and needs the answer's whole quality in it. */
    g_autoptr(Profile) filtered = profile_filter(stacks->profile, selection, format->keep, error);
    if (!filtered)
        return -EINVAL;
    flat_write(filtered, selection, write_flat_quality, answer, out);
    return 0;
}

/* Tables give time in nanoseconds, whatever the profile's own unit is. */
static double amount_of(const struct profile *profile, double weight)
{
    double scale = profile->info.amount_per_weight;
    return scale > 0 ? weight * scale : weight;
}

static json_t *json_weight(const struct profile *profile, double weight)
{
    return json_rounded(amount_of(profile, weight));
}

static json_t *describe_function(const struct profile *profile, const struct function_row *row)
{
    const struct frame *frame = profile_frame(profile, row->frame);
    g_autofree char *name = frame_text(frame, FRAME_TEXT_TIER | FRAME_TEXT_LINE);
    return json_pack(
        "{ss ss ss ss ss sI so so so}", "name", name, "language", frame_language_name(frame),
        "category", frame_category_name(frame), "module", frame->module, "file", frame->file,
        "line", (json_int_t)(frame->line ? frame->line : frame->first_line), "self",
        json_weight(profile, row->self.weight), "total", json_weight(profile, row->total.weight),
        "samples", json_rounded(row->self.count));
}

void functions_add_json(const void *answer, json_t *json)
{
    const struct stacks *stacks = answer;
    const struct profile *profile = stacks->profile;
    g_autoptr(GArray) rows = profile_functions(profile);
    guint shown = MIN(rows->len, stacks->answer.limit);
    json_t *functions = json_array();
    for (guint i = 0; i < shown; i++)
        json_array_append_new(
            functions, describe_function(profile, &g_array_index(rows, struct function_row, i)));

    answer_add_kind(answer, json);
    add_covered(stacks, json);
    json_object_set_new(json, "total", json_weight(profile, profile_total(profile).weight));
    json_object_set_new(json, "functions", functions);
    json_object_set_new(json, "omitted", json_integer(rows->len - shown));
}

void functions_write_text(const void *answer, FILE *out)
{
    static const struct table_column columns[] = {
        {"SELF"},
        {"SELF%"},
        {"TOTAL"},
        {"TOTAL%"},
        {"SAMPLES"},
        {"MODULE", TABLE_LEFT},
        {"FUNCTION", TABLE_LEFT},
        {0},
    };
    const struct stacks *stacks = answer;
    const struct profile *profile = stacks->profile;
    double total = profile_total(profile).weight;
    g_autoptr(GArray) rows = profile_functions(profile);
    guint shown = MIN(rows->len, stacks->answer.limit);
    g_autoptr(Table) table = table_new(columns);
    for (guint i = 0; i < shown; i++) {
        const struct function_row *row = &g_array_index(rows, struct function_row, i);
        const struct frame *frame = profile_frame(profile, row->frame);
        table_cell_take(table, answer_figure(answer, amount_of(profile, row->self.weight)));
        table_cell_percent(table, row->self.weight, total);
        table_cell_take(table, answer_figure(answer, amount_of(profile, row->total.weight)));
        table_cell_percent(table, row->total.weight, total);
        table_cell_count(table, row->self.count);
        table_cell_take(table, *frame->module ? g_path_get_basename(frame->module) : g_strdup("-"));
        table_cell_take(table, frame_text(frame, FRAME_TEXT_ALL));
    }
    g_autofree char *figure = answer_figure(answer, amount_of(profile, total));
    if (shown > 0)
        fprintf(out, "The total of kind=%s is %s.\n",
                sample_kinds[stacks->answer.selection->kind].name, figure);
    table_write(table, rows->len - shown, "No sample matches the selection.", out);
}

static json_t *describe_change(const struct profile *profile, const struct function_change *change)
{
    const struct function_row *row = &change->function;
    double scale = profile_base_scale(profile);
    json_t *json = describe_function(profile, row);
    json_object_update_new(
        json, json_pack("{so so so}", "base_self", json_weight(profile, row->self.base * scale),
                        "base_total", json_weight(profile, row->total.base * scale), "sigmas",
                        json_ratio(ABS(change->sigmas), 1)));
    return json;
}

void diff_add_json(const void *answer, json_t *json)
{
    const struct stacks *stacks = answer;
    const struct profile *profile = stacks->profile;
    g_autoptr(GArray) functions = profile_functions(profile);
    g_autoptr(GArray) rows = profile_changes(profile);
    guint shown = MIN(rows->len, stacks->answer.limit);
    json_t *changes = json_array();
    for (guint i = 0; i < shown; i++)
        json_array_append_new(
            changes, describe_change(profile, &g_array_index(rows, struct function_change, i)));

    struct measure total = profile_total(profile);
    json_t *base = describe_base(stacks->base);
    json_object_set_new(base, "total", json_weight(profile, total.base));
    json_object_set_new(json, "base", base);
    answer_add_kind(answer, json);
    add_covered(stacks, json);
    json_object_set_new(json, "total", json_weight(profile, total.weight));
    json_object_set_new(json, "changes", changes);
    json_object_set_new(json, "omitted", json_integer(rows->len - shown));
    json_object_set_new(json, "noise", json_integer(functions->len - rows->len));
}
