/* Reads a raw stack into items, and finishes its walk over the copy of the stack. */
#include <string.h>

#include "collect/stacks/resolver_job.h"

enum {
    RUNTIME_SHIFT = 56,
    RUNTIME_FRAME_WORDS = sizeof(struct walk_frame) / 8
};

struct item_sink {
    struct frame_sink sink;
    struct resolver_job *job;
    GArray *items;
    guint at;
    uint8_t runtime;
};

const uint64_t *job_kernel_frames(const struct resolver_job *job)
{
    return (const uint64_t *)(job->record + job->header_bytes + sizeof(job->raw));
}

const uint64_t *job_words(const struct resolver_job *job)
{
    return job_kernel_frames(job) + job->raw.kernel_count;
}

static GArray *items_new(size_t count)
{
    return g_array_sized_new(FALSE, FALSE, sizeof(struct job_item), count);
}

/* Frames come outermost first, so each goes in before the one that came last. */
static void add_runtime_frame(struct frame_sink *base, const struct frame *frame)
{
    struct item_sink *sink = (struct item_sink *)base;
    struct job_item item = {.frame = frame_pool_keep(sink->job->pool, frame, sink->job->sequence),
                            .runtime = sink->runtime};

    g_array_insert_val(sink->items, sink->at, item);
}

static void read_runtime_frame(struct resolver_job *job, const uint64_t *words, GArray *items)
{
    struct walk_frame raw;

    memcpy(&raw, words, sizeof(raw));

    const uint64_t *excerpts = job_words(job) + job->raw.word_count + job->guessed_word_count;
    struct item_sink sink = {
        {add_runtime_frame, job->time_ns, job->is_late, {excerpts, job->excerpt_word_count}},
        job,
        items,
        items->len,
        raw.runtime};
    const struct attachment *attachment = attachments_get(&job->space->attachments, raw.runtime);

    if (attachment) {
        attachment->runtime->name_frame(attachment->state, &raw, &sink.sink);
        job->was_too_late |= sink.sink.was_too_late;
    } else {
        struct frame unknown = {.name = "[unknown]", .kind = FRAME_JIT, .flags = FRAME_UNNAMED};

        frame_finish(&unknown);
        add_runtime_frame(&sink.sink, &unknown);
    }
    if (raw.flags & WALK_FRAME_ENDS_GROUP)
        g_array_append_val(
            items, ((struct job_item){.address = raw.flags & WALK_FRAME_HAS_PLACE ? raw.object : 0,
                                      .ends_group = true,
                                      .runtime = raw.runtime}));
}

static void read_words(struct resolver_job *job, const uint64_t *words, size_t count, GArray *items)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i] >> RUNTIME_SHIFT == WALK_RUNTIME_NONE) {
            g_array_append_val(items, (struct job_item){.address = words[i]});
        } else if (i + RUNTIME_FRAME_WORDS <= count) {
            read_runtime_frame(job, &words[i], items);
            i += RUNTIME_FRAME_WORDS - 1;
        }
    }
}

/* BPF's mappings lag behind the process's. A frame in newer code is right itself, but BPF found its
 * caller with another file's rule, so the stack is cut there. */
static void cut_at_stale_mapping(struct resolver_job *job)
{
    const struct mapping *mapping = NULL;

    for (guint i = 0; job->raw.generation && i < job->items->len; i++) {
        const struct job_item *item = &g_array_index(job->items, struct job_item, i);

        if (item->frame || (mapping && item->address >= mapping->start &&
                            item->address < mapping->end && mapping->until_ns == UINT64_MAX))
            continue;
        mapping = image_find(job->space->image, item->address, job->time_ns);
        if (!mapping || address_space_was_stale(job->space, job->raw.generation, mapping)) {
            g_array_set_size(job->items, mapping ? i + 1 : i);
            job->raw.result = WALK_INCOMPLETE;
            job->met_stale_mappings = true;
        }
    }
}

/* Takes the labels off the stack's words. Returns false if they are malformed. */
static bool split_labels(struct resolver_job *job)
{
    struct raw_stack *raw = &job->raw;

    if (!(raw->flags & RAW_STACK_HAS_LABELS))
        return true;
    if (!raw->word_count || (uint32_t)job_words(job)[raw->word_count - 1] >= raw->word_count)
        return false;
    job->label_word_count = job_words(job)[raw->word_count - 1] + 1;
    job->first_label_word = raw->word_count -= job->label_word_count;
    return true;
}

/* Takes the appendix off the stack's words. Returns false if it is malformed. */
static bool split_appendix(struct resolver_job *job)
{
    struct raw_stack *raw = &job->raw;

    if (!(raw->flags & RAW_STACK_HAS_APPENDIX))
        return true;

    uint64_t counts = raw->word_count ? job_words(job)[raw->word_count - 1] : 0;
    uint64_t guessed = counts >> APPENDIX_GUESSED_SHIFT;
    uint64_t excerpts = (uint32_t)counts;

    if (guessed + excerpts >= raw->word_count)
        return false;
    job->guessed_word_count = guessed;
    job->excerpt_word_count = excerpts;
    raw->word_count -= guessed + excerpts + 1;
    return true;
}

static void read_interpreters(struct resolver_job *job, const uint64_t *words, size_t count)
{
    job->interpreter = items_new(count);
    read_words(job, words, count, job->interpreter);
    job_order_groups(job->interpreter);
}

bool job_check(struct resolver_job *job)
{
    struct raw_stack *raw = &job->raw;
    size_t size_bytes = job->header_bytes + sizeof(*raw);

    if (job->header_bytes % 8 != 0 || job->record_bytes < size_bytes)
        return false;
    memcpy(raw, job->record + job->header_bytes, sizeof(*raw));
    size_bytes += sizeof(uint64_t) * (raw->kernel_count + raw->word_count);
    if (raw->result == WALK_MISS)
        size_bytes += sizeof(struct walk_registers);
    job->copy_offset = size_bytes;
    return job->record_bytes >= size_bytes + raw->copy_bytes && split_labels(job) &&
           split_appendix(job) && raw->interpreter_frame_count <= raw->word_count;
}

void job_read(struct resolver_job *job)
{
    const struct raw_stack *raw = &job->raw;

    job->interpreters = address_space_interpreters(job->space, raw->generation);
    if (job->interpreters)
        read_interpreters(job, job_words(job), raw->interpreter_frame_count);
    job->items = items_new(raw->word_count);
    read_words(job, job_words(job) + raw->interpreter_frame_count,
               raw->word_count - raw->interpreter_frame_count, job->items);
    cut_at_stale_mapping(job);
}

void job_clear(struct resolver_job *job)
{
    g_clear_pointer(&job->items, g_array_unref);
    g_clear_pointer(&job->reads, g_hash_table_unref);
    g_clear_pointer(&job->interpreter, g_array_unref);
    g_clear_pointer(&job->packed_copy, g_bytes_unref);
}

static enum walk_result find_code(void *data, uint64_t address, struct walk_code *out)
{
    struct resolver_job *job = data;
    struct address_space *space = job->space;
    bool may_recur = !(job->raw.flags & RAW_STACK_BLOCKED) && !space->image->ended_ns;

    return address_space_find_code(space, address, job->time_ns,
                                   may_recur && !space->context->copy_only, out);
}

static struct walk_source source_of(struct resolver_job *job, GBytes *copy)
{
    const struct attachments *attachments = &job->space->attachments;
    struct walk_source source = {
        .copy_start = job->raw.copy_start,
        .copy = g_bytes_get_data(copy, NULL),
        .copy_bytes = g_bytes_get_size(copy),
        .memory = attachments->memory,
        .find_code = find_code,
        .data = job,
        .reads = job->reads,
    };

    for (unsigned id = 0; id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(attachments, id);

        source.runtime_data[id] = attachment ? attachment->plan.data : NULL;
    }
    return source;
}

static void begin_walk(const struct resolver_job *job, struct walk *walk)
{
    memcpy(&walk->registers, job->record + job->copy_offset - sizeof(walk->registers),
           sizeof(walk->registers));
    walk->word_count = 0;
    walk->frame_count = 0;
}

/* An interpreter's frames are not in the copy of the stack. The host can read them from the process
 * later only if the thread is blocked, so that they have not changed. */
static void walk_interpreter_late(struct resolver_job *job, struct walk *walk)
{
    unsigned interpreters = attachments_interpreters(&job->space->attachments);

    if (job->interpreter || !interpreters || !(job->raw.flags & RAW_STACK_BLOCKED))
        return;
    begin_walk(job, walk);
    host_walk_interpreters(walk, interpreters);
    job->interpreters = interpreters;
    job->late_word_count = walk->word_count;
    read_interpreters(job, (const uint64_t *)walk->words, walk->word_count);
}

/* Names the frames that BPF read by a guess. The walk has found their runtime by now. */
static void read_guessed(struct resolver_job *job)
{
    if (job->interpreter || !job->guessed_word_count)
        return;
    job->interpreters = attachments_interpreters(&job->space->attachments);
    read_interpreters(job, job_words(job) + job->raw.word_count, job->guessed_word_count);
}

/* The limits on words and frames apply to BPF's part and the host's together. Otherwise an
 * interpreter's frames could be cut short while the native walk reached the root, and the stack
 * would be called complete. */
static uint32_t frames_left(const struct resolver_job *job)
{
    int other_words = job->late_word_count + job->guessed_word_count;
    int words_left = WALK_MAX_WORDS - job->raw.word_count - other_words;
    int left = WALK_MAX_FRAMES - other_words / RUNTIME_FRAME_WORDS;

    for (size_t i = 0; i < job->raw.word_count; left--)
        i += job_words(job)[i] >> RUNTIME_SHIFT ? RUNTIME_FRAME_WORDS : 1;
    return MAX(MIN(left, words_left), 0);
}

static enum walk_result walk_copy(struct resolver_job *job, struct walk *walk)
{
    g_autoptr(GBytes) copy = job_stack_copy(job);
    struct walk_source source = source_of(job, copy);

    walk->source = &source;
    walk_interpreter_late(job, walk);
    begin_walk(job, walk);
    walk->frame_count = WALK_MAX_FRAMES - frames_left(job);

    enum walk_result result = host_walk(walk);

    walk->source = NULL;
    return result;
}

/* Code whose rows are still being read is left by its frame pointer. */
static enum walk_result guess_code(void *data, uint64_t address, struct walk_code *out)
{
    enum walk_result result = find_code(data, address, out);

    return result == WALK_MISS ? WALK_CONTINUE : result;
}

/* A JIT's frames are read from the live process, which may change or end before a large file's rows
 * arrive. So a stack that must wait is walked now as well as it can be. The frames are dropped, but
 * the real walk gets the same reads, and the runtime has cached the names. */
static void rehearse(struct resolver_job *job, struct walk *walk)
{
    if (job->reads || job->space->image->ended_ns ||
        !attachments_have_jit(&job->space->attachments))
        return;
    job->reads = host_walk_reads_new();

    g_autoptr(GBytes) copy = job_stack_copy(job);
    g_autoptr(GArray) dropped = items_new(0);
    struct walk_source source = source_of(job, copy);

    source.find_code = guess_code;
    walk->source = &source;
    begin_walk(job, walk);
    host_walk(walk);
    walk->source = NULL;
    read_words(job, (const uint64_t *)walk->words, walk->word_count, dropped);
    job->was_too_late = false;
}

bool job_walk(struct resolver_job *job, struct walk *scratch, bool force)
{
    struct walk_code code;

    job->is_late = true;
    if (!force && job->awaited_address &&
        find_code(job, job->awaited_address, &code) == WALK_MISS) {
        rehearse(job, scratch);
        return false;
    }

    enum walk_result result = walk_copy(job, scratch);

    job->awaited_address = walk_lookup_pc(scratch);
    if (result == WALK_MISS && !force) {
        rehearse(job, scratch);
        return false;
    }
    if (result == WALK_MISS || (scratch->word_count == 0 && job->items->len == 0))
        walk_emit_native(scratch, walk_lookup_pc(scratch));
    read_words(job, (const uint64_t *)scratch->words, scratch->word_count, job->items);
    read_guessed(job);
    job->raw.result = result == WALK_MISS ? WALK_INCOMPLETE : result;
    g_clear_pointer(&job->packed_copy, g_bytes_unref);
    return true;
}
