/* Chooses the best source of a process's live memory, and decides when it is read and stored. */
#include "base/clock.h"
#include "collect/memory/watch.h"

/* What a request has found cannot be followed further. It stands for this long, or until the next.
 */
#define REQUEST_HOLD_NS (10 * NS_PER_MINUTE)
#define GO_START_NS (3 * NS_PER_SECOND)

enum {
    MOST_STACKS = 256,
    MOST_PAGE_STACKS = 64,
    /* Growth by this part of its memory is read at once. Pages are read again in a bucket only
     * after a change by the second. */
    URGENT_DIVISOR = 20,
    NOTABLE_DIVISOR = 100,
    /* After a reading, a process rests for this many times the CPU time that it took. */
    REST_FACTOR = 1000,
    EAGER_REST_FACTOR = 20
};

static void end_requests(struct watch *watch, uint64_t now_ns)
{
    if (watch->classes && watch->classes_end_ns && now_ns > watch->classes_end_ns + REQUEST_HOLD_NS)
        g_clear_pointer(&watch->classes, class_growth_free);
    if (watch->live_window && watch->live_end_ns && now_ns > watch->live_end_ns + REQUEST_HOLD_NS)
        g_clear_pointer(&watch->blocks, block_table_free);
}

static enum inuse_source best_source(const struct watch *watch)
{
    enum class_growth_phase phase =
        watch->classes ? class_growth_phase(watch->classes) : CLASS_GROWTH_FAILED;

    if (phase != CLASS_GROWTH_FIRST && phase != CLASS_GROWTH_FAILED)
        return INUSE_HISTOGRAM;
    if (watch->go && go_heap_state(watch->go) == GO_HEAP_ON)
        return INUSE_GO;
    if (watch->blocks)
        return watch->live_window ? INUSE_LIVE : INUSE_BLOCKS;
    return watch->pages ? INUSE_PAGES : INUSE_UNKNOWN;
}

static struct store_sample describe(const struct watch *watch, uint64_t time_ns)
{
    const struct watch_context *context = watch->context;

    return (struct store_sample){
        .thread = {process_registry_add(context->registry, watch->process), watch->process->key.pid,
                   watch->process->name},
        .time_ns = timebase_time(context->timebase, time_ns),
    };
}

/* What a program allocated before this run began belongs to no time that is known. */
static void store_go_allocations(struct watch *watch, uint64_t now_ns)
{
    const struct watch_context *context = watch->context;
    uint64_t started_ns = watch->process->started_ns;
    uint64_t from_ns = watch->go_counted_ns ?: started_ns > context->began_ns ? started_ns : now_ns;
    struct store_sample pattern = describe(watch, MIN(from_ns, now_ns));

    pattern.kind = KIND_ALLOC;
    pattern.duration_ns = (int64_t)(now_ns - MIN(from_ns, now_ns));
    go_heap_store_allocations(watch->go, pattern,
                              watch->go_counted_ns || from_ns != now_ns ? context->writer : NULL);
    store_writer_probed(context->writer, pattern.thread.process, pattern.time_ns,
                        pattern.time_ns + pattern.duration_ns);
    watch->go_counted_ns = now_ns;
}

static void store(struct watch *watch, enum inuse_source source, uint64_t time_ns,
                  uint64_t anonymous_bytes)
{
    struct store_sample pattern = describe(watch, time_ns);
    struct inuse_reading reading;

    inuse_reading_init(&reading, watch->context->stacks);
    if (source == INUSE_HISTOGRAM)
        class_growth_read(watch->classes, &reading);
    else if (source == INUSE_GO)
        go_heap_read(watch->go, &reading);
    else if (source == INUSE_LIVE)
        block_table_read_survivors(watch->blocks, watch->live_end_ns ?: time_ns, &reading);
    else if (source == INUSE_BLOCKS)
        block_table_read(watch->blocks, &reading);
    else
        page_table_read(watch->pages, anonymous_bytes, &reading);
    pattern.source = source;
    inuse_reading_store(&reading, pattern, source == INUSE_PAGES ? MOST_PAGE_STACKS : MOST_STACKS,
                        watch->context->writer);
    inuse_reading_clear(&reading);
    watch->read_source = source;
    watch->read_ns = time_ns;
    watch->read_bytes = anonymous_bytes;
    watch->read_faulted = watch->faulted_bytes;
    watch->has_news = watch->is_urgent = false;
}

static bool is_due(const struct watch *watch, enum inuse_source source,
                   enum watch_occasion occasion, uint64_t now_ns)
{
    uint64_t bytes = watch_anonymous_bytes(watch);
    uint64_t change_bytes = MAX(bytes, watch->read_bytes) - MIN(bytes, watch->read_bytes);
    bool is_final = source == INUSE_HISTOGRAM || (source == INUSE_LIVE && watch->live_end_ns);

    if (source != watch->read_source || watch->is_urgent || occasion == WATCH_STOP ||
        now_ns >= watch->read_ns + WATCH_REFRESH_NS)
        return true;
    if (is_final)
        return watch->has_news && watch->classes_end_ns;
    if (now_ns < watch->rested_ns)
        return false;
    if (change_bytes > bytes / URGENT_DIVISOR)
        return true;
    if (occasion == WATCH_TICK && !watch->context->is_eager)
        return false;
    if (source == INUSE_PAGES)
        return MAX(change_bytes, watch->faulted_bytes - watch->read_faulted) >
               bytes / NOTABLE_DIVISOR;
    return watch->has_news || watch_has_run_since(watch, watch->read_ns);
}

/* Returns false if the reading has to wait for names. */
static bool update(struct watch *watch, enum inuse_source source, uint64_t now_ns)
{
    if (source == INUSE_PAGES)
        page_table_check(watch->pages, (pid_t)watch->process->key.pid);
    else if (source == INUSE_LIVE || source == INUSE_BLOCKS)
        watch->context->sweep_blocks(watch->context);
    if (source != INUSE_GO)
        return true;
    /* While names are awaited, no more buckets are taken on. */
    if (!watch->has_news && (!watch->go_updated_ns || watch->is_urgent ||
                             watch_has_run_since(watch, watch->go_updated_ns))) {
        go_heap_update(watch->go);
        watch->go_updated_ns = now_ns;
    }
    watch->has_news = watch->is_urgent = !go_heap_name_stacks(watch->go);
    return !watch->has_news;
}

void watch_read_inuse(struct watch *watch, enum watch_occasion occasion, uint64_t now_ns)
{
    const struct watch_context *context = watch->context;

    end_requests(watch, now_ns);
    /* The rate is 0 until the runtime has started, and a program may set it later. */
    if (watch->go && go_heap_state(watch->go) == GO_HEAP_OFF &&
        ((occasion == WATCH_BUCKET && watch->faulted_bytes != watch->read_faulted) ||
         now_ns < watch->process->started_ns + GO_START_NS))
        go_heap_update(watch->go);

    enum inuse_source source = best_source(watch);

    if (source == INUSE_GO && watch->pages) {
        g_clear_pointer(&watch->pages, page_table_free);
        watch->has_news = false;
    }
    if (source && is_due(watch, source, occasion, now_ns)) {
        int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

        if (update(watch, source, now_ns) && best_source(watch) == source)
            store(watch, source, now_ns, watch_anonymous_bytes(watch));
        watch->rested_ns = now_ns + (context->is_eager ? EAGER_REST_FACTOR : REST_FACTOR) *
                                        (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns);
    }
    if (source == INUSE_GO && watch->go_updated_ns &&
        (occasion != WATCH_TICK || watch->read_ns == now_ns))
        store_go_allocations(watch, now_ns);
}

/* Stacks may still come after the end, so it can be called again. Each reading then replaces the
 * one before. */
void watch_store_last_inuse(struct watch *watch, uint64_t time_ns)
{
    const struct watch_context *context = watch->context;
    enum inuse_source source = best_source(watch);
    bool is_wanted = watch->sized_ns || source > INUSE_PAGES || context->is_eager ||
                     process_registry_was_oom_killed(context->registry, watch->process);

    if (!is_wanted)
        return;
    if (!watch->last_readings)
        watch_store_size(watch, time_ns);
    time_ns += watch->last_readings++;
    if (source == INUSE_LIVE || source == INUSE_BLOCKS)
        context->sweep_blocks(watch->context);
    if (source == INUSE_GO) {
        watch->has_news = !go_heap_name_stacks(watch->go);
        if (watch->has_news)
            return;
        store_go_allocations(watch, time_ns);
    }
    /* Its size is known only up to its last faults. */
    if (source)
        store(watch, source, time_ns,
              watch->faulted_bytes == watch->faulted_bytes_sized ? watch_anonymous_bytes(watch)
                                                                 : 0);
    watch->has_news = false;
}
