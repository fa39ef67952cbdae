/* The views that start from a profile: stacks in any format, functions, and diffs. */
#include <stdlib.h>

#include "format/format.h"
#include "profile/filter.h"
#include "profile/functions.h"
#include "profile/label.h"
#include "profile/merge.h"
#include "view/answer.h"

/* Reads the baseline into `profile`, and describes it as the answer's `base`. */
static int add_baseline(struct answer *answer, struct profile *profile, struct error *error)
{
    g_auto(Answer) base = {0};
    g_autoptr(Profile) baseline = profile_new();
    const struct selection *selection = answer->selection->base;
    int result = answer->remote ? answer_begin_remote(&base, answer->remote, selection, error)
                                : answer_begin(&base, answer->reader, selection, error);
    if (result == 0)
        result = answer_read_profile(&base, baseline, error);
    if (result < 0)
        return result;
    if (base.quality.covered_ns == 0)
        quality_note(&answer->quality, "Nothing was collected in the baseline's range.");
    answer_set(&base, "covered_ns", json_integer(base.quality.covered_ns));
    json_object_set(answer->json, "base", answer_to_json(&base));
    result = profile_merge(profile, baseline, MERGE_BASELINE, error);

    /* The two sides compare by the time that was collected, so that a gap is not idleness. */
    double range_ns = (double)(profile->info.to_ns - profile->info.from_ns);
    if (base.quality.covered_ns > 0 && answer->quality.covered_ns > 0)
        profile->info.base_duration_ns = (int64_t)MIN(range_ns * (double)base.quality.covered_ns /
                                                          (double)answer->quality.covered_ns,
                                                      0x1p62);
    return result;
}

static int read_stacks(struct answer *answer, struct profile *profile, struct error *error)
{
    int result = answer_read_profile(answer, profile, error);
    return result == 0 && answer->selection->base ? add_baseline(answer, profile, error) : result;
}

/* The dashboard's format is an object, whose short `quality` gives way to the answer's members. */
static int write_flat(struct answer *answer, const struct format *format,
                      const struct profile *profile, FILE *out, struct error *error)
{
    g_autoptr(GBytes) bytes = NULL;
    int result = format_to_bytes(format, profile, answer->selection, &bytes, error);
    if (result < 0)
        return result;
    const char *text = g_bytes_get_data(bytes, NULL);
    const char *quality = strstr(text, ",\"quality\":{");
    const char *end = quality ? strchr(quality, '}') : NULL;
    if (!end)
        return error_set(error, -EINVAL, "the %s format has no `quality` member", format->name);

    answer_set(answer, "covered_ns", json_integer(answer->quality.covered_ns));
    fwrite(text, 1, (size_t)(quality + 1 - text), out);
    json_dumpf(answer_to_json(answer), out, ANSWER_JSON_FLAGS | JSON_EMBED);
    fputs(end + 1, out);
    return 0;
}

int stacks_write(struct answer *answer, const struct format *format, FILE *out, struct error *error)
{
    g_autoptr(Profile) profile = profile_new();
    profile->info.keeps_times = format->uses_times;
    int result = read_stacks(answer, profile, error);
    if (result < 0)
        return result;
    if (g_str_equal(format->name, "flat"))
        return write_flat(answer, format, profile, out, error);
    return format_write(format, profile, answer->selection, out, error);
}

/* Returns the filtered profile through `*filtered`, and sets the members that tables share. */
static int begin_table(struct answer *answer, struct profile **filtered, struct error *error)
{
    g_autoptr(Profile) profile = profile_new();
    int result = read_stacks(answer, profile, error);
    if (result == 0)
        *filtered = profile_filter(profile, answer->selection, KEEP_FRACTIONS, error);
    if (result == 0 && !*filtered)
        result = -E2BIG;
    answer_set_kind(answer);
    answer_set(answer, "covered_ns", json_integer(answer->quality.covered_ns));
    return result;
}

/* Tables give time in nanoseconds, whatever the profile's own unit is. */
static json_t *json_weight(const struct profile *profile, double weight)
{
    double scale = profile->info.amount_per_weight;
    return json_rounded(scale > 0 ? weight * scale : weight);
}

static json_t *describe_function(const struct profile *profile, const struct function_row *row)
{
    const struct frame *frame = profile_frame(profile, row->frame);
    g_autofree char *name = frame_label(frame, LABEL_TIER | LABEL_LINE);
    return json_pack(
        "{ss ss ss ss ss sI so so so}", "name", name, "language", frame_language_name(frame),
        "category", frame_category_name(frame), "module", frame->module, "file", frame->file,
        "line", (json_int_t)(frame->line ? frame->line : frame->first_line), "self",
        json_weight(profile, row->self.weight), "total", json_weight(profile, row->total.weight),
        "samples", json_rounded(row->self.count));
}

int functions_answer(struct answer *answer, struct error *error)
{
    g_autoptr(Profile) profile = NULL;
    int result = begin_table(answer, &profile, error);
    if (!profile)
        return result;

    g_autoptr(GArray) rows = profile_functions(profile);
    json_t *functions = json_array();
    for (guint i = 0; i < MIN(rows->len, answer->limit); i++)
        json_array_append_new(
            functions, describe_function(profile, &g_array_index(rows, struct function_row, i)));
    answer_set(answer, "total", json_weight(profile, profile_total(profile).weight));
    answer_set(answer, "functions", functions);
    answer_set(answer, "omitted", json_integer(rows->len - MIN(rows->len, answer->limit)));
    return 0;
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

int diff_answer(struct answer *answer, struct error *error)
{
    g_autoptr(Profile) profile = NULL;
    int result = begin_table(answer, &profile, error);
    if (!profile)
        return result;

    g_autoptr(GArray) functions = profile_functions(profile);
    g_autoptr(GArray) rows = profile_changes(profile);
    json_t *changes = json_array();
    for (guint i = 0; i < MIN(rows->len, answer->limit); i++)
        json_array_append_new(
            changes, describe_change(profile, &g_array_index(rows, struct function_change, i)));
    struct measure total = profile_total(profile);
    json_object_set_new(json_object_get(answer->json, "base"), "total",
                        json_weight(profile, total.base));
    answer_set(answer, "total", json_weight(profile, total.weight));
    answer_set(answer, "changes", changes);
    answer_set(answer, "omitted", json_integer(rows->len - MIN(rows->len, answer->limit)));
    answer_set(answer, "noise", json_integer(functions->len - rows->len));
    return 0;
}
