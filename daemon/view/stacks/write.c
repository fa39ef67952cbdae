/* Writes a profile in any format, and its functions and changes as tables. */
#include "view/common/write.h"
#include "format/change_table.h"
#include "format/flat.h"
#include "format/format.h"
#include "profile/filter.h"
#include "profile/frame_text.h"
#include "profile/functions.h"
#include "view/stacks/baseline.h"
#include "view/stacks/groups.h"
#include "view/stacks/stacks.h"

#define LEAST_SHOWN_SHARE 0.0005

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
    if (stacks->baseline)
        json_object_set_new(json, "baseline", baseline_to_json(stacks->baseline));
    add_covered(stacks, json);
    json_dumpf(json, out, ANSWER_JSON_FLAGS | JSON_EMBED);
}

int stacks_write(const void *answer, const struct format *format, FILE *out, struct error *error)
{
    const struct stacks *stacks = answer;
    const struct selection *selection = stacks->answer.selection;
    bool is_text_diff = stacks->baseline && g_str_equal(format->name, "text");
    if (is_text_diff && (stacks->baseline->selection || stacks->answer.quality.hosts.count))
        table_write_line(out, "%s", stacks->baseline->text);
    if (is_text_diff && stacks->base && !stacks->base->answer.quality.covered_ns)
        table_write_line(out,
                         "Nothing was collected in the baseline's range, so everything looks new.");
    if (!g_str_equal(format->name, "flat"))
        return format_write(format, stacks->profile, selection, out, error);

    /* The dashboard reads this format, and needs the answer's whole quality in it. */
    g_autoptr(Profile) filtered = profile_filter(stacks->profile, selection, format->keep, error);
    if (!filtered)
        return -EINVAL;
    flat_write(filtered, selection, write_flat_quality, answer, out);
    return 0;
}

static double unowned_weight(const GArray *rows, double total)
{
    for (guint i = 0; i < rows->len; i++)
        total -= g_array_index(rows, struct function_row, i).own.weight;
    return MAX(total, 0);
}

void functions_add_json(const void *answer, json_t *json)
{
    const struct stacks *stacks = answer;
    const struct profile *profile = stacks->profile;
    g_autoptr(GArray) rows = profile_functions(profile);
    guint shown = MIN(rows->len, stacks->answer.limit);
    json_t *functions = json_array();
    double total = profile_total(profile).weight;
    functions_sort(rows, stacks->answer.selection->sort);
    for (guint i = 0; i < shown; i++)
        json_array_append_new(
            functions, function_to_json(profile, &g_array_index(rows, struct function_row, i)));

    groups_add_json(stacks, rows, functions);
    answer_add_kind(answer, json);
    add_covered(stacks, json);
    json_object_set_new(json, "total", weight_to_json(profile, total));
    json_object_set_new(json, "unowned", weight_to_json(profile, unowned_weight(rows, total)));
    json_object_set_new(json, "functions", functions);
    json_object_set_new(json, "omitted", json_integer(rows->len - shown));
}

static void add_weight(struct table *table, const struct stacks *stacks, double weight,
                       double total)
{
    table_cell_take(table, answer_figure(&stacks->answer, weight_amount(stacks->profile, weight)));
    table_cell_percent(table, weight, total);
}

void functions_write_text(const void *answer, FILE *out)
{
    enum {
        OWN_COLUMNS = 2
    };
    static const struct table_column columns[] = {
        {"OWN"},
        {"OWN%"},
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
    enum row_order order = functions_text_order(profile, stacks->answer.selection);
    double total = profile_total(profile).weight;
    g_autoptr(GArray) rows = profile_functions(profile);
    guint shown = MIN(rows->len, stacks->answer.limit);
    g_autoptr(Table) table = table_new(columns + (order == ORDER_OWN ? 0 : OWN_COLUMNS));
    functions_sort(rows, order);
    g_autoptr(GPtrArray) groups = groups_describe(stacks, rows, shown);
    for (guint i = 0; i < shown; i++) {
        const struct function_row *row = &g_array_index(rows, struct function_row, i);
        const struct frame *frame = profile_frame(profile, row->frame);
        if (order == ORDER_OWN)
            add_weight(table, stacks, row->own.weight, total);
        add_weight(table, stacks, row->self.weight, total);
        add_weight(table, stacks, row->total.weight, total);
        table_cell_count(table, (order == ORDER_OWN ? row->own : row->self).count);
        table_cell_take(table, *frame->module ? g_path_get_basename(frame->module) : g_strdup("-"));
        table_cell_take(table, frame_text(frame, FRAME_TEXT_ALL));
        if (i < groups->len && *(char *)groups->pdata[i])
            table_detail(table, "%s", (char *)groups->pdata[i]);
    }
    g_autofree char *figure = answer_figure(answer, weight_amount(profile, total));
    double unowned = unowned_weight(rows, total);
    if (shown > 0)
        fprintf(out, "The total of kind=%s is %s.\n",
                sample_kinds[stacks->answer.selection->kind].name, figure);
    if (order == ORDER_OWN && unowned > LEAST_SHOWN_SHARE * total)
        fprintf(out, "%.1f%% of it has no frame of a program's own code.\n", 100 * unowned / total);
    table_write(table, rows->len - shown, "No sample matches the selection.", out);
}

void diff_add_json(const void *answer, json_t *json)
{
    const struct stacks *stacks = answer;
    const struct profile *profile = stacks->profile;
    g_auto(Changes) changes = profile_changes(profile);
    json_t *base = describe_base(stacks->base);
    json_object_set_new(base, "total", weight_to_json(profile, changes.noise.whole.base));
    json_object_set_new(json, "base", base);
    if (stacks->baseline)
        json_object_set_new(json, "baseline", baseline_to_json(stacks->baseline));
    answer_add_kind(answer, json);
    add_covered(stacks, json);
    change_table_add_json(profile, &changes, stacks->answer.limit, json);
}
