/* The limits, filters and counters that all parsers share. */
#include "format/import/parser.h"

#include <math.h>
#include <string.h>

enum {
    MAX_OTHER_EVENTS = 32
};
#define MAX_WEIGHT 1e19

int import_check_depth(struct import *import, size_t depth)
{
    if (depth > IMPORT_MAX_DEPTH)
        return error_set(import->error, -E2BIG, "a stack is deeper than the limit of %d frames",
                         IMPORT_MAX_DEPTH);
    if (import->profile->frames->len > IMPORT_MAX_FRAMES)
        return error_set(import->error, -E2BIG, "it has more than the limit of %d distinct frames",
                         IMPORT_MAX_FRAMES);
    return 0;
}

int import_push(struct import *import, uint32_t *stack, uint32_t frame)
{
    *stack = profile_push(import->profile, *stack, frame);
    if (import->profile->stacks->len > IMPORT_MAX_STACKS)
        return error_set(import->error, -E2BIG, "its tree has more than the limit of %d nodes",
                         IMPORT_MAX_STACKS);
    return import_check_depth(import, profile_stack(import->profile, *stack)->depth);
}

int import_push_reversed(struct import *import, uint32_t *stack, const GArray *frames)
{
    int result = 0;

    for (guint i = frames->len; i-- > 0 && result == 0;)
        result = import_push(import, stack, g_array_index(frames, uint32_t, i));
    return result;
}

int import_push_task(struct import *import, uint32_t *stack, const char *name)
{
    const struct selection *selection = import->options->selection;
    g_autofree char *root_name = selection ? selection_group_name(selection, name) : g_strdup(name);

    return *name ? import_push(import, stack,
                               profile_intern_name(import->profile, FRAME_PROCESS, root_name))
                 : 0;
}

static bool has_pid(const GArray *pids, int64_t pid)
{
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, uint32_t, i) == MAX(pid, 0))
            return true;
    return false;
}

static const char *root_name(const struct profile *profile, uint32_t stack)
{
    while (profile_stack(profile, stack)->depth > 1)
        stack = profile_stack(profile, stack)->parent;
    return stack == STACK_ROOT ? "" : profile_leaf(profile, stack)->name;
}

/* Yields 1 if the selection keeps the record. */
static int is_selected(struct import *import, uint32_t stack, const struct import_record *record)
{
    const struct selection *selection = import->options->selection;

    if (!selection)
        return 1;
    if (record->time_ns == TIME_UNKNOWN &&
        (import->from_ns > INT64_MIN || import->to_ns < INT64_MAX))
        return error_set(import->error, -EINVAL, "its samples have no times for --from and --to");
    if (record->pid == 0 && selection->pids->len)
        return error_set(import->error, -EINVAL, "its samples have no PIDs for --pid; try --comm");
    if (selection->tids->len || selection->min_wait_ns)
        return error_set(import->error, -EINVAL, "--tid and --min-wait need a store; try --thread");
    bool has_task = record->task && *record->task;
    if (!has_task && (selection->thread || selection_groups_threads(selection)))
        return error_set(import->error, -EINVAL,
                         "its samples name no threads for --thread and --group; try --match");
    if (record->time_ns < import->from_ns || record->time_ns >= import->to_ns ||
        (selection->pids->len && !has_pid(selection->pids, record->pid)))
        return 0;
    if (selection->comms->len &&
        !g_ptr_array_find_with_equal_func(
            selection->comms, has_task ? record->task : root_name(import->profile, stack),
            g_str_equal, NULL))
        return 0;
    return selection->thread ? pattern_match(selection->thread, record->task, import->error) : 1;
}

double import_missed_per_seen(double bytes, double objects, double period_bytes)
{
    return period_bytes > 1 && bytes > 0 && objects > 0 ? 1 / expm1(bytes / objects / period_bytes)
                                                        : 0;
}

int import_add(struct import *import, uint32_t stack, struct import_record record)
{
    const struct selection *selection = import->options->selection;
    struct profile *profile = import->profile;
    struct measure measure = record.measure;

    import->records++;
    if (!(measure.weight >= 0 && measure.weight <= MAX_WEIGHT && measure.count >= 0 &&
          measure.count <= MAX_WEIGHT))
        return error_set(import->error, -EINVAL, "a sample weighs %g, which is out of range",
                         measure.weight);
    int result = is_selected(import, stack, &record);
    import->has_weight |= measure.weight > 0 || measure.base > 0;
    import->has_calls |= profile_stack(profile, stack)->depth > 1;
    import->unselected += result == 0;
    if (result <= 0)
        return result;
    if (selection && selection->weight == WEIGHT_COUNT)
        measure.weight = measure.count;
    /* Else a diff would take each estimated object for a sample, and be far too certain. */
    if (measure.count > 0)
        resampling_add(&profile->info.resampling, measure.weight,
                       measure.weight / measure.count * fmin(record.missed_per_seen, MAX_WEIGHT));
    if (record.time_ns == TIME_UNKNOWN) {
        profile->info.keeps_times = false;
        g_array_set_size(profile->samples, 0);
    } else {
        import->first_ns = MIN(import->first_ns, record.time_ns);
        import->last_ns = MAX(import->last_ns, record.time_ns);
    }
    if (profile->samples->len >= IMPORT_MAX_TIMED_SAMPLES)
        return error_set(import->error, -E2BIG,
                         "it has more than the limit of %d timed samples; write a format without "
                         "times, or narrow it with --from and --to",
                         IMPORT_MAX_TIMED_SAMPLES);
    if (measure.weight > 0 || measure.base > 0)
        profile_add_labelled_at(profile, stack, profile_intern_labels(profile, record.labels),
                                measure, record.time_ns);
    return 0;
}

int import_whole(struct import *import, const char **bytes, size_t *size)
{
    int result =
        source_peek(import->source, IMPORT_MAX_WHOLE_BYTES + 1, bytes, size, import->error);

    if (result == 0 && *size > IMPORT_MAX_WHOLE_BYTES)
        return error_set(import->error, -E2BIG, "it is larger than the limit of %d MiB for pprof",
                         IMPORT_MAX_WHOLE_BYTES >> 20);
    return result;
}

int import_lines(struct import *import, int (*on_line)(void *context, char *line), void *context)
{
    char *line = NULL;
    int result = 0;

    while ((result = source_line(import->source, &line, import->error)) > 0) {
        result = on_line(context, line);
        if (result)
            return error_set(import->error, result, "line %zu: %s",
                             source_line_number(import->source), import->error->message);
    }
    return result;
}

void import_skip_line(struct import *import, size_t number)
{
    if (import->skipped_count < SKIPPED_LINES_NAMED)
        import->skipped_lines[import->skipped_count] = number;
    import->skipped_count++;
}

/* `cycles` names `cycles:u` too, and `x` bpftrace's `@x`. */
static bool event_is_named(const char *event, const char *name)
{
    if (*event == '@' && *name != '@')
        event++;
    return g_str_has_prefix(event, name) && strchr(":/", event[strlen(name)]);
}

bool import_wants_event(struct import *import, const char *event)
{
    const char *wanted = import->options->event;

    if (!import->event && (!wanted || event_is_named(event, wanted)))
        import->event = g_strdup(event);
    if (import->event && strcmp(event, import->event) == 0)
        return true;
    if (import->other_events->len < MAX_OTHER_EVENTS &&
        !g_ptr_array_find_with_equal_func(import->other_events, event, g_str_equal, NULL))
        g_ptr_array_add(import->other_events, g_strdup(event));
    return false;
}

void import_change_event(struct import *import, const char *event)
{
    GArray *stacks = import->profile->stacks;
    guint index = 0;

    if (g_ptr_array_find_with_equal_func(import->other_events, event, g_str_equal, &index))
        g_ptr_array_remove_index(import->other_events, index);
    if (import->event)
        g_ptr_array_insert(import->other_events, 0, import->event);
    import->event = g_strdup(event);
    import->records = import->unselected = 0;
    for (guint id = 0; id < stacks->len; id++)
        g_array_index(stacks, struct stack, id).self = (struct measure){0};
}

void import_note(struct import *import, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_ptr_array_add(import->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

bool import_parse_weight(const char *word, size_t length, double *weight)
{
    char *end = NULL;

    if (length == 0 || !(g_ascii_isdigit(*word) || *word == '.') ||
        strspn(word, "0123456789.eE+-") < length)
        return false;
    *weight = g_ascii_strtod(word, &end);
    return end == word + length && *weight <= MAX_WEIGHT;
}
