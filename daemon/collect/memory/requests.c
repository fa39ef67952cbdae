/* Holds each request for probes until it is known what the process runs, and then answers it or
 * passes it on. */
#include "base/clock.h"
#include "base/log.h"
#include "collect/memory/watcher_state.h"
#include "process/image.h"

enum {
    MAX_REQUESTS = 64
};

/* The allocators that are sampled for a pair of histograms are wanted a little past the second. */
#define ALLOCATORS_MARGIN_NS (2 * NS_PER_SECOND)
/* A runtime is read once it has started and has been sampled. */
#define RUNTIME_PATIENCE_NS (5 * NS_PER_SECOND)

struct memory_request {
    struct process *process;
    struct alloc_request asked; /* owns its strings */
    struct alloc_source source;
    collector_armed_fn *done;
    void *data;
    uint64_t unread_since_ns;
    bool awaits_histogram;
};

/* Takes `answer`. */
static void finish(struct memory_request *request, int result, json_t *answer,
                   const struct error *error)
{
    if (request->done)
        request->done(request->data, result, answer, error);
    process_unref(request->process);
    g_free((char *)request->asked.source);
    g_free((char *)request->asked.library_path);
    g_free(request);
}

static void refuse(struct memory_request *request, int code, const char *reason)
{
    struct error error;

    finish(request, error_set(&error, code, "process %d: %s", request->asked.pid, reason), NULL,
           &error);
}

int memory_watcher_arm(struct memory_watcher *watcher, struct process *process,
                       const struct alloc_request *request, collector_armed_fn *done, void *data,
                       struct error *error)
{
    struct memory_request held = {.asked = *request, .done = done, .data = data};
    int result = alloc_source_parse(request->source, &held.source, error);

    if (result < 0)
        return result;
    if (!watcher->context.reads_heaps ||
        (held.source.kind != ALLOC_SOURCE_AUTO && held.source.kind != ALLOC_SOURCE_LIVE &&
         held.source.kind != ALLOC_SOURCE_MALLOC))
        return allocs_arm(watcher->context.allocs, process, request, done, data, error);
    if (watcher->requests->len >= MAX_REQUESTS)
        return error_set(error, -EBUSY, "too many requests are under way; ask again shortly");
    held.process = process_ref(process);
    held.asked.source = g_strdup(request->source);
    held.asked.library_path = g_strdup(request->library_path);
    watch_seek_go(memory_watcher_watch(watcher, process));
    g_ptr_array_add(watcher->requests, g_memdup2(&held, sizeof(held)));
    return 0;
}

static json_t *describe_histograms(const struct watch *watch, uint64_t now_ns)
{
    return json_pack(
        "{si ss ss sf ss}", "pid", watch->process->key.pid, "source", "histogram", "state",
        class_growth_phase(watch->classes) == CLASS_GROWTH_FIRST ? "starting" : "armed",
        "seconds_left", (double)class_growth_left_ns(watch->classes, now_ns) / NS_PER_SECOND,
        "note", CLASS_GROWTH_NOTE);
}

static void answer_for_go(struct memory_request *request, const struct watch *watch)
{
    if (go_heap_state(watch->go) == GO_HEAP_OFF)
        refuse(request, -ENOTSUP, GO_HEAP_OFF_NOTE);
    else if (go_heap_state(watch->go) != GO_HEAP_ON)
        refuse(request, -ENOTSUP, "this Go program's heap profile was not found in its memory");
    else
        finish(
            request, 0,
            json_pack("{si ss ss sn ss}", "pid", request->asked.pid, "source", "go", "state",
                      "armed", "seconds_left", "note",
                      "Go samples its own heap, which is read all the time. No probe is needed."),
            NULL);
}

/* It need not have been sampled yet, so its mappings tell. */
static const struct runtime *find_runtime(const struct image *image)
{
    const struct runtime *runtime;

    for (size_t i = 0; (runtime = alloc_source_runtime_at(i)); i++) {
        for (guint m = 0; m < image->mappings->len; m++) {
            const struct mapped_file *file = g_array_index(image->mappings, struct mapping, m).file;

            if (file && g_str_has_suffix(file->path, runtime->allocations->library))
                return runtime;
        }
    }
    return NULL;
}

/* Returns NULL, or why there can be none. */
static const char *start_histograms(struct memory_watcher *watcher, struct watch *watch,
                                    const struct runtime *runtime, uint64_t duration_ns)
{
    struct allocs *allocs = watcher->context.allocs;
    pid_t pid = (pid_t)watch->process->key.pid;
    const void *state;
    const char *refusal = allocs_runtime_of(allocs, watch->process, &state) == runtime
                              ? runtime->allocations->refuse_histogram(state)
                              : "it has loaded a JVM's library, but no running JVM was found in "
                                "it, so it is not asked for a class histogram";
    struct error error;

    if (refusal || g_ptr_array_find(watcher->counting, watch, NULL))
        return refusal;
    /* Without these probes, the classes have no stacks. */
    allocs_arm(allocs, watch->process,
               &(struct alloc_request){pid, duration_ns + ALLOCATORS_MARGIN_NS, runtime->name},
               NULL, NULL, &error);
    g_clear_pointer(&watch->classes, class_growth_free);
    watch->classes =
        class_growth_start(runtime->allocations, pid, duration_ns, watcher->context.stacks);
    watch->classes_end_ns = 0;
    g_ptr_array_add(watcher->counting, watch);
    return NULL;
}

/* This and the next return whether the request has been finished. */
static bool answer_for_histograms(struct memory_request *request, const struct watch *watch,
                                  uint64_t now_ns)
{
    struct error error;

    if (class_growth_phase(watch->classes) == CLASS_GROWTH_FIRST)
        return false;
    if (class_growth_phase(watch->classes) == CLASS_GROWTH_FAILED)
        finish(request, class_growth_error(watch->classes, &error), NULL, &error);
    else
        finish(request, 0, describe_histograms(watch, now_ns), NULL);
    return true;
}

static bool advance_request(struct memory_watcher *watcher, struct memory_request *request,
                            uint64_t now_ns)
{
    struct process *process = request->process;

    if (process->exited_ns || !process->image) {
        refuse(request, -ESRCH, "it has exited");
        return true;
    }

    struct watch *watch = memory_watcher_watch(watcher, process);
    enum go_heap_state go = watch->go ? go_heap_state(watch->go) : GO_HEAP_ABSENT;
    bool is_live = request->source.kind == ALLOC_SOURCE_LIVE;
    const struct runtime *runtime = is_live ? find_runtime(process->image) : NULL;
    struct error error;

    if (request->awaits_histogram)
        return answer_for_histograms(request, watch, now_ns);
    if (go == GO_HEAP_SEARCHING)
        return false;
    /* With cgo, a Go program has a malloc too. */
    if (go != GO_HEAP_ABSENT && request->source.kind != ALLOC_SOURCE_MALLOC) {
        answer_for_go(request, watch);
        return true;
    }
    if (runtime) {
        const void *state;

        request->unread_since_ns = request->unread_since_ns ?: now_ns;
        if (!allocs_runtime_of(watcher->context.allocs, process, &state) &&
            now_ns < request->unread_since_ns + RUNTIME_PATIENCE_NS)
            return false;

        const char *refusal = start_histograms(watcher, watch, runtime, request->asked.duration_ns);

        request->awaits_histogram = true;
        if (refusal)
            refuse(request, -ENOTSUP, refusal);
        return refusal;
    }

    int result = allocs_arm(watcher->context.allocs, process, &request->asked, request->done,
                            request->data, &error);

    if (result == 0)
        request->done = NULL;
    finish(request, result, NULL, &error);
    return true;
}

/* Returns whether they are over. */
static bool advance_histograms(struct watch *watch, uint64_t now_ns)
{
    enum class_growth_phase before = class_growth_phase(watch->classes);
    enum class_growth_phase phase = class_growth_advance(watch->classes, now_ns);
    struct error error;

    if (phase == CLASS_GROWTH_FAILED && before == CLASS_GROWTH_SECOND &&
        !watch->process->exited_ns) {
        class_growth_error(watch->classes, &error);
        log_warning("no second class histogram of %s", error.message);
    }
    if (phase != before && phase != CLASS_GROWTH_SECOND) {
        watch->is_urgent = true;
        watch_advance(watch, WATCH_TICK, now_ns);
    }
    if (phase >= CLASS_GROWTH_DONE || watch->process->exited_ns)
        watch->classes_end_ns = now_ns;
    return watch->classes_end_ns;
}

void memory_requests_advance(struct memory_watcher *watcher, uint64_t now_ns)
{
    for (guint i = watcher->counting->len; i-- > 0;)
        if (advance_histograms(watcher->counting->pdata[i], now_ns))
            g_ptr_array_remove_index(watcher->counting, i);
    for (guint i = 0; i < watcher->requests->len;) {
        if (advance_request(watcher, watcher->requests->pdata[i], now_ns))
            g_ptr_array_remove_index(watcher->requests, i);
        else
            i++;
    }
}

void memory_requests_cancel(struct memory_watcher *watcher)
{
    while (watcher->requests->len)
        refuse(g_ptr_array_steal_index(watcher->requests, 0), -ECANCELED, "collection has stopped");
    g_ptr_array_set_size(watcher->counting, 0);
}

void memory_requests_describe(const struct memory_watcher *watcher, json_t *sessions)
{
    for (guint i = 0; i < watcher->counting->len; i++)
        json_array_append_new(sessions,
                              describe_histograms(watcher->counting->pdata[i],
                                                  timebase_now(watcher->context.timebase)));
}
