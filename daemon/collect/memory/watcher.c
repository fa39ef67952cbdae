/* Passes over all watches once a second, and keeps their tables of blocks in step with BPF's. */
#include "base/clock.h"
#include "collect/kernel/programs.h"
#include "collect/memory/fault_events.h"
#include "collect/memory/watcher_state.h"

/* Drains come about once a second, and each of those is to have its pass. */
#define PASS_NS (NS_PER_SECOND * 9 / 10)
#define EAGER_PASS_NS (100 * NS_PER_MS)
/* After its end, a process's last samples may still be in the rings. */
#define LINGER_NS (2 * NS_PER_SECOND)
#define SWEEP_NS (10 * NS_PER_SECOND)
#define LOSS_OVERFLOWS "live_memory_table_full"

struct watch *memory_watcher_watch(struct memory_watcher *watcher, struct process *process)
{
    struct watch *watch = g_hash_table_lookup(watcher->watches, process);

    if (!watch) {
        watch = watch_new(&watcher->context, process);
        g_hash_table_insert(watcher->watches, process, watch);
    }
    return watch;
}

/* All samples from before this have been given to their watches. */
static uint64_t settled_ns(const struct memory_watcher *watcher)
{
    return MIN(watcher->passed_ns - MIN(watcher->passed_ns, LINGER_NS),
               resolver_oldest_pending_ns(watcher->resolver));
}

static void sweep_blocks(struct watch_context *context)
{
    struct memory_watcher *watcher = (struct memory_watcher *)context;
    struct block_census *census =
        watcher->swept_ns == watcher->passed_ns
            ? NULL
            : block_census_take(bpf_map__fd(watcher->bpf->maps.live_blocks));
    GHashTableIter iterator;
    void *value;

    if (!census)
        return;
    g_hash_table_iter_init(&iterator, watcher->watches);
    while (g_hash_table_iter_next(&iterator, NULL, &value)) {
        const struct watch *watch = value;

        if (watch->blocks)
            watcher->blocks_given_up += block_table_sweep(watch->blocks, census);
    }
    watcher->has_blocks = block_census_finish(census, settled_ns(watcher));
    watcher->swept_ns = watcher->passed_ns;
}

static void on_sample(void *data, struct process *process, const struct store_sample *sample,
                      const struct alloc_record *record)
{
    struct memory_watcher *watcher = data;
    struct watch *watch = memory_watcher_watch(watcher, process);

    watch_note_allocation(watch, sample, record);
    watcher->has_blocks |= watch->blocks != NULL;
    if (watch->blocks && block_table_is_crowded(watch->blocks)) {
        watcher->swept_ns = 0;
        sweep_blocks(&watcher->context);
    }
}

static void on_live_end(void *data, struct process *process, uint64_t end_ns)
{
    struct watch *watch = memory_watcher_watch(data, process);

    watch->live_end_ns = process->exited_ns ? MIN(end_ns, process->exited_ns) : end_ns;
    watch->is_urgent = watch->blocks != NULL;
}

struct memory_watcher *memory_watcher_new(const struct allocs_options *options,
                                          struct allocs *allocs)
{
    struct memory_watcher *watcher = g_new(struct memory_watcher, 1);
    struct stack_table *stacks = stack_table_new();

    *watcher = (struct memory_watcher){
        .context = {options->writer,
                    options->timebase,
                    options->processes,
                    options->registry,
                    allocs,
                    stacks,
                    {stacks},
                    {options->symbolizer, stacks,
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)},
                    .reads_heaps = !(options->collector->disabled & PART_ALLOC),
                    .is_eager = options->collector->eager,
                    .sweep_blocks = sweep_blocks},
        .bpf = options->bpf,
        .resolver = options->resolver,
        .watches = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)watch_free),
        .requests = g_ptr_array_new(),
        .counting = g_ptr_array_new(),
    };
    allocs_observe(allocs, (struct alloc_observer){on_sample, on_live_end, watcher});
    return watcher;
}

void memory_watcher_free(struct memory_watcher *watcher)
{
    memory_requests_cancel(watcher);
    g_hash_table_unref(watcher->watches);
    g_ptr_array_unref(watcher->requests);
    g_ptr_array_unref(watcher->counting);
    g_clear_pointer(&watcher->fault_events, g_ptr_array_unref);
    g_hash_table_unref(watcher->context.go_heaps.other_programs);
    stack_table_free(watcher->context.stacks);
    g_free(watcher);
}

void memory_watcher_note_fault(struct memory_watcher *watcher, struct process *process,
                               const struct store_sample *sample, uint64_t page)
{
    if (watcher->bpf)
        watch_note_fault(memory_watcher_watch(watcher, process), sample, page);
}

/* A kernel thread has no program, and no memory. */
static void watch_if_living(struct process *process, void *watcher)
{
    if (!process->exited_ns && *process->exe)
        memory_watcher_watch(watcher, process);
}

/* Returns whether the watch is no longer needed. */
static bool advance_watch(struct memory_watcher *watcher, struct watch *watch)
{
    const struct process *process = watch->process;

    watch_advance(watch, watcher->occasion, watcher->passed_ns);
    if (process->exited_ns && !watch->has_news && watch->go) {
        g_clear_pointer(&watch->go, go_heap_free);
        g_clear_pointer(&watch->pages, page_table_free);
    }
    return process->exited_ns && process->exited_ns + LINGER_NS < watcher->passed_ns &&
           process->exited_ns < settled_ns(watcher) && !watch->go &&
           !g_ptr_array_find(watcher->counting, watch, NULL);
}

static uint64_t count_overflows(const struct memory_watcher *watcher)
{
    const struct watch_context *context = &watcher->context;

    return watcher->bpf->bss->live_blocks_overflows + watcher->blocks_given_up +
           context->pages.overflows + context->go_heaps.overflows +
           stack_table_overflows(context->stacks);
}

static void pass(struct memory_watcher *watcher, enum watch_occasion occasion, uint64_t now_ns)
{
    struct watch_context *context = &watcher->context;
    g_autoptr(GList) watches = NULL;

    watcher->occasion = occasion;
    watcher->passed_ns = now_ns;
    process_registry_visit(context->registry, watch_if_living, watcher);
    /* A watch may sweep all the others, so the table cannot be changed in the same loop. */
    watches = g_hash_table_get_values(watcher->watches);
    for (GList *link = watches; link; link = link->next) {
        struct watch *watch = link->data;

        if (advance_watch(watcher, watch))
            g_hash_table_remove(watcher->watches, watch->process);
    }
    if (watcher->has_blocks && now_ns >= watcher->swept_ns + SWEEP_NS)
        sweep_blocks(context);
    store_writer_loss(context->writer, timebase_time(context->timebase, now_ns), LOSS_OVERFLOWS,
                      count_overflows(watcher) - watcher->overflows_stored);
    watcher->overflows_stored = count_overflows(watcher);
}

/* Its program's file is open until the next pass, and may keep a volume busy. */
static gboolean is_ended_go(void *process, void *watch, void *data)
{
    return ((struct watch *)watch)->go && ((struct process *)process)->exited_ns;
}

void memory_watcher_advance(struct memory_watcher *watcher)
{
    struct watch_context *context = &watcher->context;

    if (!watcher->bpf)
        return;

    uint64_t now_ns = timebase_now(context->timebase);

    context->began_ns = context->began_ns ?: now_ns;
    watcher->fault_events = watcher->fault_events ?: fault_events_attach(watcher->bpf);
    memory_requests_advance(watcher, now_ns);
    if (now_ns >= watcher->passed_ns + (context->is_eager ? EAGER_PASS_NS : PASS_NS) ||
        (now_ns >= watcher->passed_ns + EAGER_PASS_NS &&
         g_hash_table_find(watcher->watches, is_ended_go, NULL)))
        pass(watcher, WATCH_TICK, now_ns);
}

void memory_watcher_end_bucket(struct memory_watcher *watcher)
{
    if (watcher->bpf)
        pass(watcher, WATCH_BUCKET, timebase_now(watcher->context.timebase));
}

void memory_watcher_stop(struct memory_watcher *watcher)
{
    if (!watcher->bpf)
        return;
    memory_requests_cancel(watcher);
    pass(watcher, WATCH_STOP, timebase_now(watcher->context.timebase));
    g_hash_table_remove_all(watcher->watches);
    if (watcher->fault_events)
        fault_events_detach(watcher->bpf, g_steal_pointer(&watcher->fault_events));
    watcher->context.began_ns = 0;
}

bool memory_watcher_is_busy(const struct memory_watcher *watcher)
{
    return watcher->requests->len > 0 || watcher->counting->len > 0;
}

json_t *memory_watcher_describe(const struct memory_watcher *watcher, json_t *sessions)
{
    memory_requests_describe(watcher, sessions);
    return json_pack("{si sI sI}", "processes", g_hash_table_size(watcher->watches),
                     "sampled_pages", (json_int_t)watcher->context.pages.samples, "overflows",
                     (json_int_t)count_overflows(watcher));
}
