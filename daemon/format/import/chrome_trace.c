/* Reads the JavaScript samples in a trace of Chrome's or Node's. A `Profile` event starts each
 * thread's profile, and `ProfileChunk` events with the same process and id add to it. They come
 * from the profiler's own thread, and not always in order. */
#include "format/import/v8_tree.h"

#include <math.h>
#include <string.h>

#define USUAL_SOURCE "Internal"

struct traced_profile {
    const struct json_value *start; /* or NULL if the trace has lost it */
    GPtrArray *chunks;
};

struct chrome_trace {
    struct import *import;
    GPtrArray *profiles; /* struct traced_profile */
    GHashTable *profiles_by_id;
    GHashTable *thread_names; /* const char * */
};

static const struct json_value *find_events(const struct json_value *document)
{
    return value_member(document, "traceEvents") ?: document;
}

static bool owns_document(const struct json_value *document)
{
    return value_member(document, "traceEvents") || value_member(value_first(document), "ph");
}

static const struct json_value *data_of(const struct json_value *event)
{
    return value_member(value_member(event, "args"), "data");
}

/* The event's process, with its thread or its id, for g_free(). */
static char *key_of(const struct json_value *event, const char *member)
{
    const struct json_value *value = value_member(event, member);

    return g_strdup_printf("%.0f %.0f %s", value_number(value_member(event, "pid"), 0),
                           value_number(value, 0), value_text(value));
}

static void free_profile(gpointer element)
{
    struct traced_profile *profile = element;

    g_ptr_array_unref(profile->chunks);
    g_free(profile);
}

static struct traced_profile *add_profile(struct chrome_trace *trace)
{
    struct traced_profile *profile = g_new0(struct traced_profile, 1);

    profile->chunks = g_ptr_array_new();
    g_ptr_array_add(trace->profiles, profile);
    return profile;
}

/* An id may be used again once its profile has ended. */
static struct traced_profile *profile_for(struct chrome_trace *trace,
                                          const struct json_value *event, bool is_start)
{
    char *key = key_of(event, "id");
    struct traced_profile *profile = g_hash_table_lookup(trace->profiles_by_id, key);

    if (!profile || (is_start && profile->start))
        profile = add_profile(trace);
    g_hash_table_insert(trace->profiles_by_id, key, profile);
    return profile;
}

static void sort_event(struct chrome_trace *trace, const struct json_value *event)
{
    const char *name = value_text(value_member(event, "name"));
    const char *source = value_text(value_member(data_of(event), "source"));

    if (strcmp(name, "thread_name") == 0) {
        const char *thread = value_text(value_member(value_member(event, "args"), "name"));
        g_hash_table_insert(trace->thread_names, key_of(event, "tid"), (char *)thread);
    } else if (strcmp(name, "Profile") == 0) {
        profile_for(trace, event, true)->start = event;
        if (!trace->import->options->event && strcmp(source, USUAL_SOURCE) == 0)
            import_wants_event(trace->import, source);
    } else if (strcmp(name, "ProfileChunk") == 0) {
        g_ptr_array_add(profile_for(trace, event, false)->chunks, (gpointer)event);
    } else if (strcmp(name, "CpuProfile") == 0) { /* a whole profile in one event */
        g_ptr_array_add(add_profile(trace)->chunks, (gpointer)event);
    }
}

static int compare_times(gconstpointer left, gconstpointer right)
{
    double a = value_number(value_member(*(const struct json_value *const *)left, "ts"), 0);
    double b = value_number(value_member(*(const struct json_value *const *)right, "ts"), 0);

    return (a > b) - (a < b);
}

/* A chunk has its times beside `cpuProfile`, and a whole profile inside it. */
static const struct json_value *find_in(const struct json_value *event, const char *member)
{
    return value_member(data_of(event), member)
               ?: value_member(value_member(data_of(event), "cpuProfile"), member);
}

static int read_profile(struct chrome_trace *trace, struct traced_profile *profile)
{
    g_ptr_array_sort(profile->chunks, compare_times);

    const struct json_value *start = profile->start ?: profile->chunks->pdata[0];
    const char *source = value_text(value_member(data_of(start), "source"));
    g_autofree char *thread = key_of(start, "tid");
    struct import_record record = {
        .pid = MAX(value_index(value_member(start, "pid"), UINT32_MAX), 0),
        .task = g_hash_table_lookup(trace->thread_names, thread),
    };
    g_autoptr(V8Tree) tree = v8_tree_new(trace->import, record);
    double start_us =
        value_number(find_in(start, "startTime"), value_number(value_member(start, "ts"), 0));
    double end_us = NAN;
    int result = 0;

    /* Several profilers may sample one thread, whose time would then count twice. */
    if (*source && !import_wants_event(trace->import, source))
        return 0;
    for (guint i = 0; i < profile->chunks->len && result == 0; i++) {
        const struct json_value *chunk = profile->chunks->pdata[i];
        v8_tree_add_nodes(tree, value_member(data_of(chunk), "cpuProfile"));
        end_us = value_number(find_in(chunk, "endTime"), end_us);
        result =
            v8_tree_queue_samples(tree, find_in(chunk, "samples"), find_in(chunk, "timeDeltas"));
    }
    return result ?: v8_tree_build(tree) ?: v8_tree_weigh_by_time(tree, start_us, end_us);
}

static int read_trace(struct import *import)
{
    g_autoptr(GPtrArray) profiles = g_ptr_array_new_with_free_func(free_profile);
    g_autoptr(GHashTable) by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct chrome_trace trace = {import, profiles, by_id, names};
    int result = 0;

    FOR_EACH_ITEM (event, find_events(import->document))
        sort_event(&trace, event);
    for (guint i = 0; i < profiles->len && result == 0; i++) {
        struct traced_profile *profile = profiles->pdata[i];
        result = profile->chunks->len ? read_profile(&trace, profile) : 0;
    }
    if (result == 0 && import->records == 0 && !import->other_events->len)
        return error_set(import->error, -EINVAL,
                         "it is a Chrome trace without JavaScript samples; record it in DevTools' "
                         "Performance panel, or with the category "
                         "disabled-by-default-v8.cpu_profiler");
    return result;
}

const struct parser chrome_trace_parser = {"chrome-trace", .owns_document = owns_document,
                                           .read = read_trace};
