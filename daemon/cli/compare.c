/* `pilotlight compare BASE NEW`: what grew between runs of the same work, and a gate for CI. */
#include "base/log.h"
#include "cli/commands.h"
#include "cli/comparison.h"
#include "cli/inputs.h"
#include "cli/stored_input.h"
#include "config/selection_flags.h"
#include "profile/filter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The same work can take half as long again on a shared machine. */
#define DEFAULT_TIME_NOISE 0.6

/* Heap profilers sample every so many bytes, and then give the objects that this stands for in
 * place of their samples. With the margin in noise.c, this makes Go's and jemalloc's 512 KiB. */
#define HEAP_STEP_BYTES (256 << 10)
/* V8 samples a thread that waits too. */
#define IDLE_FRAME "^\\(idle\\)$"

enum {
    EXIT_REGRESSION = 3
};

struct percentage {
    bool is_given;
    double share;
};

struct compare_settings {
    struct selection *selection;
    GPtrArray *base_paths;
    GPtrArray *new_paths;
    struct percentage fail_above;
    struct percentage noise;
    const char *output;
    const char *type;
    const char *event;
};

struct compare {
    const struct compare_settings *settings;
    struct reruns reruns;
    GPtrArray *stores; /* struct stored_input, from which the qualities borrow */
    struct comparison result;
};

static const struct table_format {
    const char *name;
    const char *extension;
    output_writer *write;
} table_formats[] = {
    {"text", ".txt", comparison_write_text},
    {"markdown", ".md", comparison_write_markdown},
    {"md", ".markdown", comparison_write_markdown},
    {"json", ".json", comparison_write_json},
};

/* Sets either `table` or `graph`. */
static int choose_format(const char *name, const char *path, const struct table_format **table,
                         const struct format **graph, struct error *error)
{
    const struct format *by_path = path ? format_for_path(path) : NULL;

    for (size_t i = 0; !name && path && !by_path && i < G_N_ELEMENTS(table_formats); i++)
        if (g_str_has_suffix(path, table_formats[i].extension))
            name = table_formats[i].name;
    name = name ?: by_path ? by_path->name : "text";
    for (size_t i = 0; i < G_N_ELEMENTS(table_formats); i++)
        if (g_ascii_strcasecmp(name, table_formats[i].name) == 0)
            *table = &table_formats[i];
    *graph = *table ? NULL : format_find(name, NULL);
    if (*table || (*graph && (*graph)->shows_diffs))
        return 0;
    return error_set(
        error, -EINVAL,
        "format: '%.50s' is not one of text, markdown, json, html, svg, png, folded, flat", name);
}

static int read_store(struct compare *compare, const char *store, struct comparison_side *side,
                      struct profile **profile, struct error *error)
{
    struct stored_input *input = NULL;
    int result = stored_input_read(store, compare->result.selection, true, &input, error);

    if (result < 0)
        return error_set(error, result, "%s: %s", store, error->message);
    g_ptr_array_add(compare->stores, input);
    quality_merge(&side->quality, &input->stacks->answer.quality);
    side->from_ns = MIN(side->from_ns ?: INT64_MAX, input->selection.from_ns);
    side->to_ns = MAX(side->to_ns, input->selection.to_ns);
    *profile = g_steal_pointer(&input->stacks->profile);
    return 0;
}

static int read_file(struct compare *compare, char *path, struct comparison_side *side,
                     struct profile **profile, struct error *error)
{
    const struct import_options options = {compare->settings->type, compare->settings->event,
                                           compare->result.selection, .keep_times = true};
    struct quality quality = {0};
    int result = inputs_read(&path, 1, &options, MERGE_SUM, profile, error);

    if (result < 0)
        return result;
    if (g_str_equal((*profile)->info.unit, UNIT_BYTES) && !compare->settings->noise.is_given)
        resampling_add(&(*profile)->info.resampling, profile_total(*profile).weight,
                       HEAP_STEP_BYTES);
    quality_init(&quality);
    quality.is_remote = true;
    quality_read_profile(&quality, *profile);
    quality_merge(&side->quality, &quality);
    quality_clear(&quality);
    return 0;
}

static int add_run(struct compare *compare, char *path, bool is_base, struct error *error)
{
    struct comparison_side *side = &compare->result.sides[is_base];
    g_autofree char *store = stored_input_find(path);
    struct profile *profile = NULL;
    int result = store ? read_store(compare, store, side, &profile, error)
                       : read_file(compare, path, side, &profile, error);

    if (result < 0)
        return result;
    result = reruns_add(&compare->reruns, profile, is_base, error);
    return result < 0 ? error_set(error, result, "%s: %s", path, error->message) : 0;
}

static int compare_paths(gconstpointer left, gconstpointer right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* A folder that is not the result of one run holds repeated runs. */
static int add_runs(struct compare *compare, char *path, bool is_base, struct error *error)
{
    g_autofree char *store = stored_input_find(path);
    g_autoptr(GDir) folder = store ? NULL : g_dir_open(path, 0, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    int result = 0;

    if (!folder)
        return add_run(compare, path, is_base, error);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (*name != '.')
            g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    if (paths->len == 0 || paths->len > RERUNS_MAX)
        return error_set(error, -EINVAL, "%s: a folder of runs has 1 to %d, not %u", path,
                         RERUNS_MAX, paths->len);
    g_ptr_array_sort(paths, compare_paths);
    for (guint i = 0; i < paths->len && result == 0; i++)
        result = add_run(compare, paths->pdata[i], is_base, error);
    return result;
}

static int read_sides(struct compare *compare, char **operands, struct error *error)
{
    const GPtrArray *lists[] = {compare->settings->new_paths, compare->settings->base_paths};
    int result = 0;

    for (int is_base = 2; is_base-- > 0;) {
        if (operands[0])
            result = result ?: add_runs(compare, operands[!is_base], is_base, error);
        for (guint i = 0; lists[is_base] && i < lists[is_base]->len && lists[is_base]->pdata[i];
             i++)
            result = result ?: add_runs(compare, lists[is_base]->pdata[i], is_base, error);
    }
    return result;
}

static int judge(struct compare *compare, const struct profile *diff, struct error *error)
{
    const struct compare_settings *settings = compare->settings;
    struct comparison *result = &compare->result;
    /* These shape a flame graph, and must not change the verdict. */
    struct selection rows = *result->selection;

    rows.invert = false;
    rows.type_at = TYPE_AT_LEAF;
    result->diff = profile_filter(diff, &rows, KEEP_ROWS | KEEP_FRACTIONS, error);
    if (!result->diff)
        return -EINVAL;
    if (result->diff->samples->len == 0)
        return error_set(error, -ENODATA, "no sample matches the selection");
    result->diff->info.amount_per_weight = diff->info.ns_per_weight;
    result->has_gate = settings->fail_above.is_given;
    result->gate = (struct gate_settings){
        .runs = {compare->reruns.counts[0], compare->reruns.counts[1]},
        .noise = settings->noise.is_given       ? settings->noise.share
                 : diff->info.ns_per_weight > 0 ? DEFAULT_TIME_NOISE
                                                : 0,
        .threshold = settings->fail_above.share,
    };
    result->changes = profile_changes(result->diff);
    result->judgements = gate_judge(result->diff, &result->changes, &result->gate);
    return 0;
}

static int check_usage(const struct compare_settings *settings, const struct arguments *arguments,
                       const struct selection *selection, struct error *error)
{
    bool has_flags = g_hash_table_contains(arguments->given, "base") &&
                     g_hash_table_contains(arguments->given, "new");

    if (arguments->operand_count != 2 && !(arguments->operand_count == 0 && has_flags))
        return error_set(error, -EINVAL,
                         "give BASE and NEW; for repeated runs, give two folders that hold them, "
                         "or repeat --base and --new");
    if (selection->scale && selection->scale != SCALE_NONE)
        return error_set(error, -EINVAL, "--scale: compare never scales; `convert --diff` does");
    if (settings->type && import_check_type(settings->type, error))
        return error_set(error, -EINVAL, "--type: %s", error->message);
    return 0;
}

static void compare_clear(struct compare *compare)
{
    g_clear_pointer(&compare->result.judgements, g_array_unref);
    changes_clear(&compare->result.changes);
    g_clear_pointer(&compare->result.diff, profile_free);
    for (int is_base = 0; is_base < 2; is_base++)
        quality_clear(&compare->result.sides[is_base].quality);
    reruns_clear(&compare->reruns);
    g_ptr_array_unref(compare->stores);
}

typedef struct compare Compare;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Compare, compare_clear)

static int run_compare(void *context, struct arguments *arguments)
{
    struct compare_settings *settings = context;
    g_autoptr(Selection) selection = selection_from_flags(&settings->selection);
    const struct table_format *table = NULL;
    const struct format *graph = NULL;
    struct error error;

    if (check_usage(settings, arguments, selection, &error) ||
        selection_set(selection, "drop", IDLE_FRAME, &error) ||
        selection_finish(selection, &error) ||
        choose_format(selection->format, settings->output, &table, &graph, &error)) {
        log_error("%s", error.message);
        return EXIT_USAGE;
    }

    g_auto(Compare) compare = {
        .settings = settings,
        .stores = g_ptr_array_new_with_free_func((GDestroyNotify)stored_input_free),
        .result.selection = selection,
    };
    struct profile *diff = NULL;
    for (int is_base = 0; is_base < 2; is_base++)
        quality_init(&compare.result.sides[is_base].quality);
    if (read_sides(&compare, arguments->operands, &error) ||
        reruns_join(&compare.reruns, &diff, &error) || judge(&compare, diff, &error) ||
        (table ? output_file_write(settings->output, table->write, &compare.result, &error)
               : output_file_write_profile(settings->output, graph, diff, selection, &error))) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    if (!settings->fail_above.is_given || comparison_regressions(&compare.result) == 0)
        return EXIT_SUCCESS;

    g_autofree char *verdict = comparison_verdict(&compare.result);
    if (settings->output || !table || table->write != comparison_write_text)
        log_info("%s", verdict);
    return EXIT_REGRESSION;
}

/* Unlike a budget, these may be 0 or above 100. */
static int parse_percentage(void *field, const char *name, const char *value, struct error *error)
{
    char *end = NULL;
    double percent = g_ascii_strtod(value, &end);

    if (end == value || (*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
        return error_set(error, -EINVAL, "\"%.64s\" is not a percentage, such as 10", value);
    *(struct percentage *)field = (struct percentage){true, percent / 100};
    return 0;
}

#define FIELD(name) offsetof(struct compare_settings, name)
#define PARAMETER OPTION_CUSTOM, FIELD(selection), .parse = selection_flag_parse

static const struct option_spec compare_options[] = {
    {"fail-above", "PERCENT",
     "Exit 3 if a function or the total grew by more than this, and by more than the noise",
     OPTION_CUSTOM, FIELD(fail_above), .parse = parse_percentage},
    {"noise", "PERCENT",
     "How far two single runs of the same code may differ; 60 for times and else 0 by default",
     OPTION_CUSTOM, FIELD(noise), .parse = parse_percentage},
    {"base", "PATH", "A further run of the baseline; repeatable", OPTION_LIST, FIELD(base_paths)},
    {"new", "PATH", "A further run of the new code; repeatable", OPTION_LIST, FIELD(new_paths)},
    {"output", "FILE", "Write here; its extension gives the format", OPTION_TEXT, FIELD(output),
     .letter = 'o'},
    {"format", "NAME", "text (default), markdown or json; or a flame graph: html, svg, png, folded",
     PARAMETER},
    {"type", "FORMAT", "The files' format, if their content does not tell", OPTION_TEXT,
     FIELD(type)},
    {"event", "NAME", "Which event type or sample type to take from files", OPTION_TEXT,
     FIELD(event)},
    {0},
};

static const struct option_spec sample_options[] = {
    {"kind", "KIND", "Of a store: cpu (default), offcpu, wall, tasks, alloc or faults", PARAMETER},
    {"weight", "count", "Events or objects, in place of time or bytes", PARAMETER},
    {"comm", "NAME", "Processes with this name", PARAMETER},
    {"thread", "REGEX", "Threads whose name matches", PARAMETER},
    {"label", "KEY=VALUE", "Samples with this label", PARAMETER},
    {"reason", "REASON", "Of a store: waits with this reason, such as lock or disk", PARAMETER},
    {0},
};

const struct command compare_command = {
    .name = "compare",
    .summary = "Say what grew between results of run, stores or profile files",
    .syntax.operands = "BASE NEW",
    .syntax.groups =
        (const struct option_group[]){
            {NULL, compare_options},
            {"Samples:", sample_options},
            {"Stacks:", stack_flags, FIELD(selection)},
            {"Output:", output_flags, FIELD(selection)},
            {0},
        },
    .settings_size = sizeof(struct compare_settings),
    .run = run_compare,
};
