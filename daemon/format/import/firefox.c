/* Reads the samples of Firefox's profiles, both Gecko's and the processed ones that the Firefox
 * Profiler and samply save. Each thread's name is the root of its stacks. */
#include "format/import/firefox_tables.h"

#include <math.h>
#include <string.h>

#define MAX_MILLISECONDS 4e12 /* of a time, so that its nanoseconds fit */

static const char *const sample_tables[] = {"samples", "jsAllocations", "nativeAllocations"};

struct firefox_process {
    struct import *import;
    struct firefox_tables *tables;
    double interval_ms;
    double start_ms; /* since the parent process's */
};

/* Old versions of DevTools wrap the profile in a recording. */
static const struct json_value *find_profile(const struct json_value *document)
{
    return value_member(document, "threads") ? document : value_member(document, "profile");
}

static bool owns_document(const struct json_value *document)
{
    return value_member(find_profile(document), "threads") &&
           value_member(find_profile(document), "meta");
}

static double meta_number(const struct json_value *process, const char *member)
{
    return value_number(value_member(value_member(process, "meta"), member), 0);
}

/* Sets the unit, if the table's samples are of the chosen event type. */
static bool wants_table(const struct firefox_process *process, const struct json_value *table)
{
    struct profile *profile = process->import->profile;
    const char *type = value_text(value_member(table, "weightType"));
    bool is_samples = strcmp(table->key, "samples") == 0;

    if (!import_wants_event(process->import, is_samples && *type ? type : table->key))
        return false;
    if (!is_samples || strcmp(type, "bytes") == 0) {
        profile_set_unit(profile, UNIT_BYTES);
    } else if (strcmp(type, "tracing-ms") == 0) {
        profile_set_unit(profile, "milliseconds");
    } else {
        profile_set_unit(profile, UNIT_SAMPLES);
        profile->info.ns_per_weight = round(CLAMP(process->interval_ms, 0, 1e6) * 1e6);
    }
    return true;
}

/* A negative weight is a free in a table of allocations, and else a comparison's baseline. */
static int read_samples(const struct firefox_process *process, const struct json_value *table,
                        struct import_record record)
{
    struct import *import = process->import;
    g_autoptr(GPtrArray) stacks = firefox_column(table, "stack"),
                         weights = firefox_column(table, "weight"),
                         times = firefox_column(table, "time"),
                         deltas = firefox_column(table, "timeDeltas");
    uint32_t root = STACK_ROOT;
    double elapsed_ms = 0;

    if (stacks->len == 0 || !wants_table(process, table))
        return 0;
    bool is_counted = strcmp(import->profile->info.unit, UNIT_SAMPLES) == 0;
    int result = import_push_task(import, &root, record.task);
    for (guint row = 0; row < stacks->len && result == 0; row++) {
        const struct json_value *index = stacks->pdata[row];
        double weight = weights->len ? value_number(firefox_cell(weights, row), NAN) : 1;
        uint32_t stack = root;
        elapsed_ms += value_number(firefox_cell(deltas, row), NAN);
        double time_ms = process->start_ms + value_number(firefox_cell(times, row), elapsed_ms);
        if (isnan(weight))
            return error_set(import->error, -EINVAL, "a sample has no number as its `weight`");
        if (weight < 0 && strcmp(table->key, "samples") != 0)
            continue;
        import->profile->info.is_diff |= weight < 0;
        record.measure = (struct measure){
            fmax(weight, 0), is_counted ? fmax(weight, 0) : weight > 0, fmax(-weight, 0)};
        record.time_ns = fabs(time_ms) < MAX_MILLISECONDS ? (int64_t)(time_ms * 1e6) : TIME_UNKNOWN;
        if (index && index->type != JSON_VALUE_OTHER)
            result = firefox_tables_push(process->tables, index, &stack);
        result = result ?: import_add(import, stack, record);
    }
    return result;
}

static int read_thread(const struct firefox_process *process, const struct json_value *thread)
{
    const struct json_value *pid = value_member(thread, "pid");
    struct import_record record = {
        /* samply writes `12.1` for process 12 after an exec. */
        .pid = MAX(value_index(pid, UINT32_MAX), g_ascii_strtoll(value_text(pid), NULL, 10)),
        .task = value_text(value_member(thread, "name")),
    };
    int result = 0;

    firefox_tables_enter(process->tables, thread);
    for (size_t i = 0; i < G_N_ELEMENTS(sample_tables) && result == 0; i++)
        result = read_samples(process, value_member(thread, sample_tables[i]), record);
    return result;
}

static int read_firefox(struct import *import)
{
    const struct json_value *parent = find_profile(import->document);
    double start_ms = meta_number(parent, "startTime");
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    int result = 0;

    if (!owns_document(import->document))
        return error_set(import->error, -EINVAL, "it lacks the threads of a Firefox profile");
    g_ptr_array_add(processes, (gpointer)parent);
    for (guint i = 0; i < processes->len && result == 0; i++) {
        const struct json_value *value = processes->pdata[i];
        g_autoptr(FirefoxTables) tables = firefox_tables_new(import, value);
        struct firefox_process process = {import, tables, meta_number(value, "interval"),
                                          meta_number(value, "startTime") - start_ms};
        FOR_EACH_ITEM (child, value_member(value, "processes"))
            g_ptr_array_add(processes, (gpointer)child);
        FOR_EACH_ITEM (thread, value_member(value, "threads"))
            result = result ?: read_thread(&process, thread);
    }
    if (result == 0 && import->records == 0 && !import->other_events->len)
        return error_set(import->error, -EINVAL,
                         "it is a Firefox profile with no samples that can be read");
    if (result == 0 && profile_quality(import->profile).unnamed > 0.5)
        import_note(import, "it was saved without symbols; open it with `samply load` or in the "
                            "Firefox Profiler, and download it from there to get names");
    return result;
}

const struct parser firefox_parser = {"firefox", .owns_document = owns_document,
                                      .read = read_firefox};
