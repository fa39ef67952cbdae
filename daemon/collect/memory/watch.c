/* Takes a process's samples, finds its sources, and reads its size. */
#include "collect/memory/watch.h"

#include "base/clock.h"
#include "collect/alloc/preload_probes.h"
#include "collect/memory/sizes.h"
#include "process/image.h"

#define MIB (UINT64_C(1) << 20)
/* Most processes never touch more, and their pages are not worth following. */
#define FOLLOWED_FROM_BYTES (4 * MIB)
/* All files of a process are searched for the probes of blocks once it has grown for a while. */
#define SEARCHED_FROM_BYTES (16 * MIB)
#define SEARCHED_FROM_NS (5 * NS_PER_SECOND)
#define LIMIT_REFRESH_NS (5 * NS_PER_MINUTE)
#define GROWING_LIMIT_REFRESH_NS (10 * NS_PER_SECOND)
/* The last readings lie this long before the end, as the store keeps times to the millisecond. */
#define BEFORE_END_NS (2 * NS_PER_MS)

struct watch *watch_new(struct watch_context *context, struct process *process)
{
    struct watch watch = {context, process_ref(process)};

    return g_memdup2(&watch, sizeof(watch));
}

void watch_free(struct watch *watch)
{
    g_clear_pointer(&watch->pages, page_table_free);
    g_clear_pointer(&watch->blocks, block_table_free);
    g_clear_pointer(&watch->go, go_heap_free);
    g_clear_pointer(&watch->classes, class_growth_free);
    g_free(watch->heap_cache);
    process_unref(watch->process);
    g_free(watch);
}

void watch_note_fault(struct watch *watch, const struct store_sample *sample, uint64_t page)
{
    struct store_stack stack = sample->stack;

    watch->faulted_bytes += sample->amount;
    if (!page || watch->faulted_bytes < FOLLOWED_FROM_BYTES ||
        (watch->go && go_heap_state(watch->go) == GO_HEAP_ON))
        return;
    while (stack.depth && stack.frames[stack.depth - 1]->kind == FRAME_KERNEL)
        stack.depth--;
    watch->pages = watch->pages ?: page_table_new(&watch->context->pages);
    page_table_add(watch->pages, page, stack, sample->amount);
    watch->has_news = true;
}

void watch_note_allocation(struct watch *watch, const struct store_sample *sample,
                           const struct alloc_record *record)
{
    const struct memory_detail *detail = &record->sample.memory;
    uint32_t live_window = record->role == ALLOC_ROLE_SAMPLED ? 0 : detail->window;

    if (watch->classes && class_growth_note(watch->classes, sample, record->sample.header.time_ns))
        watch->has_news = true;
    if (!detail->block || (live_window && live_window < watch->live_window))
        return;
    if (live_window != watch->live_window) {
        g_clear_pointer(&watch->blocks, block_table_free);
        watch->live_window = live_window;
    }
    /* A sample from after the end of the last probes is from new ones. */
    if (record->sample.header.time_ns > watch->live_end_ns + NS_PER_MS * 100)
        watch->live_end_ns = 0;
    watch->blocks = watch->blocks ?: block_table_new(watch->context->stacks);
    block_table_add(watch->blocks, detail->block, sample);
    watch->has_news = true;
    watch->is_urgent |= watch->live_end_ns != 0;
}

void watch_seek_go(struct watch *watch)
{
    if (watch->has_sought_go)
        return;
    process_table_read_mappings(watch->context->processes, watch->process);
    if (go_heap_must_wait(watch->process))
        return;
    watch->has_sought_go = true;
    watch->go = go_heap_open(&watch->context->go_heaps, watch->process);
}

static bool has_preload(const struct image *image)
{
    for (guint i = 0; i < image->mappings->len; i++) {
        const struct mapped_file *file = g_array_index(image->mappings, struct mapping, i).file;

        if (file && g_str_has_suffix(file->path, "/" PRELOAD_NAME))
            return true;
    }
    return false;
}

static void seek_blocks(struct watch *watch, uint64_t now_ns)
{
    struct process *process = watch->process;
    struct allocs *allocs = watch->context->allocs;
    const void *state;

    if (watch->has_sought_blocks)
        return;

    bool is_wanted = watch->faulted_bytes >= SEARCHED_FROM_BYTES && !watch->go &&
                     now_ns >= process->started_ns + SEARCHED_FROM_NS &&
                     !allocs_runtime_of(allocs, process, &state);

    if (!is_wanted && watch->preload_revision == process->image->revision)
        return;
    if (is_wanted || has_preload(process->image))
        watch->has_sought_blocks = allocs_seek_blocks(allocs, process);
    else
        watch->preload_revision = process->image->revision;
}

static void seek_sources(struct watch *watch, uint64_t now_ns)
{
    if (!watch->context->reads_heaps)
        return;
    watch_seek_go(watch);
    if (watch->go && go_heap_state(watch->go) == GO_HEAP_ABSENT)
        g_clear_pointer(&watch->go, go_heap_free);
    if (watch->go && (go_heap_state(watch->go) == GO_HEAP_OFF) != watch->has_go_note) {
        watch->has_go_note = !watch->has_go_note;
        process_registry_set_note(watch->context->registry, watch->process,
                                  watch->has_go_note ? GO_HEAP_OFF_NOTE : NULL);
    }
    seek_blocks(watch, now_ns);
}

static void read_heap_size(struct watch *watch)
{
    const void *state;
    const struct runtime *runtime =
        allocs_runtime_of(watch->context->allocs, watch->process, &state);
    struct runtime_heap_size size;

    if (runtime && runtime->allocations->read_heap_size(state, &watch->heap_cache, &size)) {
        watch->size.bytes[MEMORY_HEAP] = size.used_bytes;
        watch->size.bytes[MEMORY_HEAP_LIMIT] = size.limit_bytes;
    }
}

static void read_limit(struct watch *watch, uint64_t now_ns)
{
    uint64_t bytes = watch_anonymous_bytes(watch);
    bool has_changed =
        MAX(bytes, watch->limit_read_bytes) - MIN(bytes, watch->limit_read_bytes) > MIB;

    if (watch->limit_read_ns &&
        now_ns < watch->limit_read_ns + (has_changed ? GROWING_LIMIT_REFRESH_NS : LIMIT_REFRESH_NS))
        return;
    sizes_read_limit((pid_t)watch->process->key.pid, &watch->size);
    watch->limit_read_ns = now_ns;
    watch->limit_read_bytes = bytes;
}

void watch_store_size(struct watch *watch, uint64_t time_ns)
{
    const struct watch_context *context = watch->context;

    store_writer_memory(context->writer, process_registry_add(context->registry, watch->process),
                        timebase_time(context->timebase, time_ns), &watch->size);
    watch->size_stored_ns = time_ns;
}

/* A process that grows is read at each tick, one that runs once in a bucket, and the rest only so
 * that their readings do not lapse. */
bool watch_read_size(struct watch *watch, enum watch_occasion occasion, uint64_t now_ns)
{
    struct store_memory before = watch->size;
    bool is_stale = !watch->sized_ns || now_ns >= watch->size_stored_ns + WATCH_REFRESH_NS;
    bool has_run = watch_has_run_since(watch, watch->sized_ns);

    if (!is_stale && watch->faulted_bytes == watch->faulted_bytes_sized &&
        !(has_run && (occasion != WATCH_TICK || watch->context->is_eager)))
        return true;
    if (!sizes_read_resident((pid_t)watch->process->key.pid, &watch->size))
        return false;
    read_limit(watch, now_ns);
    read_heap_size(watch);
    watch->sized_ns = now_ns;
    watch->faulted_bytes_sized = watch->faulted_bytes;
    if (is_stale || memcmp(&before, &watch->size, sizeof(before)) != 0)
        watch_store_size(watch, now_ns);
    return true;
}

void watch_advance(struct watch *watch, enum watch_occasion occasion, uint64_t now_ns)
{
    const struct process *process = watch->process;

    if (process->exited_ns) {
        if (!watch->last_readings || watch->has_news)
            watch_store_last_inuse(watch, process->exited_ns - BEFORE_END_NS);
        return;
    }
    /* Most processes that are younger will be gone before anyone looks. */
    if (!process->image || process->image->ended_ns ||
        (!watch->context->is_eager && now_ns < process->started_ns + NS_PER_SECOND))
        return;
    seek_sources(watch, now_ns);
    if (watch_read_size(watch, occasion, now_ns))
        watch_read_inuse(watch, occasion, now_ns);
}
