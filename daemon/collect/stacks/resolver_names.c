/* Names a stack whose walk has ended. Every frame is asked for in one pass, even once the stack is
 * known to have to wait, so that the symbolizer can batch the questions. */
#include <inttypes.h>
#include <string.h>

#include "collect/stacks/resolver_job.h"
#include "profile/frame_text.h"
#include "profile/language.h"

/* One runtime's part of the job's interpreter frames. */
struct interpreter_groups {
    guint start;
    guint end; /* items from here on have been placed */
    size_t count;
    size_t evaluators; /* native frames that are still to get a group */
};

struct stack_naming {
    struct resolver_job *job;
    GPtrArray *frames;
    bool force;
    bool must_wait;
    struct interpreter_groups groups[WALK_RUNTIME_COUNT];
};

static void add_own(struct stack_naming *naming, struct frame frame)
{
    frame_finish(&frame);
    g_ptr_array_add(naming->frames,
                    (void *)frame_pool_keep(naming->job->pool, &frame, naming->job->sequence));
}

static void add_placeholder(struct stack_naming *naming, const char *name, enum frame_kind kind)
{
    add_own(naming, (struct frame){.name = name, .kind = kind, .flags = FRAME_UNNAMED});
}

/* Returns false if the caller has to add a frame of its own in place of the answer. */
static bool add_chain(struct stack_naming *naming, const struct frame_chain *chain)
{
    for (size_t i = 0; chain && i < chain->count; i++)
        g_ptr_array_add(naming->frames, (void *)chain->frames[i]);
    naming->must_wait |= !chain && !naming->force;
    return chain || !naming->force;
}

static void add_bare_offset(struct stack_naming *naming, const struct module *module,
                            uint64_t address)
{
    const struct file_layout *layout = module->table ? symbol_file_layout(module->file) : NULL;
    uint64_t offset = address - (layout ? module->bias : module->mapped->base);
    g_autofree char *basename = g_path_get_basename(module->mapped->path);
    g_autofree char *name = g_strdup_printf("%s+0x%" PRIx64, basename, offset);

    add_own(naming, (struct frame){
                        .name = name,
                        .module = module->mapped->path,
                        .build_id = layout ? layout->build_id : NULL,
                        .offset = offset,
                        .flags = FRAME_UNNAMED,
                    });
}

/* A runtime's own native code may belong to a category of its own. */
static void categorize(struct stack_naming *naming, const struct module *module, guint first)
{
    const struct attachments *attachments = &naming->job->space->attachments;

    for (unsigned id = 0; attachments->revision && id < WALK_RUNTIME_COUNT; id++) {
        const struct attachment *attachment = attachments_get(attachments, id);

        if (!attachment || !attachment->runtime->categorize ||
            attachment->mapping.file->inode != module->mapped->inode)
            continue;
        for (guint i = first; !naming->must_wait && i < naming->frames->len; i++) {
            const struct frame *frame = naming->frames->pdata[i];

            naming->frames->pdata[i] = (void *)frame_pool_recategorize(
                naming->job->pool, frame, attachment->runtime->categorize(attachment->state, frame),
                naming->job->sequence);
        }
    }
}

/* Replaces the frames of minified JavaScript with those of its source. */
static void map_to_source(struct stack_naming *naming)
{
    struct resolver_job *job = naming->job;

    for (guint i = 0; i < naming->frames->len; i++) {
        const struct frame *minified = naming->frames->pdata[i];
        struct jit_map *map = frame_column(minified) ? address_space_jit_map(job->space) : NULL;

        if (!map)
            continue;

        struct frame frame = *minified;

        if (!jit_map_original(map, &frame)) {
            naming->must_wait |= !naming->force;
        } else if (frame.file != minified->file) {
            frame_finish(&frame);
            naming->frames->pdata[i] = (void *)frame_pool_keep(job->pool, &frame, job->sequence);
        }
    }
}

static void add_native(struct stack_naming *naming, uint64_t address)
{
    struct resolver_job *job = naming->job;
    const struct mapping *mapping = image_find(job->space->image, address, job->time_ns);
    const struct module *module = mapping ? address_space_module(job->space, mapping) : NULL;
    guint first = naming->frames->len;

    if (!mapping) {
        add_placeholder(naming, "[unknown]", FRAME_NATIVE);
    } else if (!module) {
        struct jit_map *map = address_space_jit_map(job->space);

        job->used_jit_map = true;
        if (!map || !add_chain(naming, jit_map_name(map, address, job->time_ns)))
            add_placeholder(naming, "[anonymous]", FRAME_JIT);
    } else {
        const struct frame_chain *chain =
            module->table ? symbol_file_name(module->file, address - module->bias) : NULL;

        if (module->state == MODULE_UNREADABLE || !add_chain(naming, chain))
            add_bare_offset(naming, module, address);
        categorize(naming, module, first);
    }
}

static const struct job_item *item_at(const GArray *items, guint index)
{
    return &g_array_index(items, struct job_item, index);
}

/* Adds the outermost group of interpreter frames that has not been placed yet. */
static void add_group(struct stack_naming *naming, struct interpreter_groups *groups)
{
    const GArray *interpreter = naming->job->interpreter;

    while (groups->end > groups->start) {
        const struct job_item *item = item_at(interpreter, --groups->end);

        if (item->frame)
            g_ptr_array_add(naming->frames, (void *)item->frame);
        if (groups->end > groups->start && item_at(interpreter, groups->end - 1)->ends_group)
            return;
    }
}

/* Returns the runtime for which a frame evaluates a group, or NULL. */
static const struct runtime *evaluated_runtime(const struct resolver_job *job,
                                               const struct job_item *item)
{
    uint64_t end;
    const struct attachment *owner =
        item->frame
            ? NULL
            : attachments_find(&job->space->attachments, RANGE_EVALUATOR, item->address, &end);

    return owner ? owner->runtime : NULL;
}

static void count_groups(struct stack_naming *naming)
{
    const struct resolver_job *job = naming->job;
    const GArray *items = job->interpreter;

    for (guint i = 0; items && i < items->len; i++) {
        const struct job_item *item = item_at(items, i);
        struct interpreter_groups *groups = &naming->groups[item->runtime % WALK_RUNTIME_COUNT];
        bool is_last = i + 1 == items->len || item[1].runtime != item->runtime;

        groups->start = groups->end ? groups->start : i;
        groups->end = i + 1;
        groups->count += item->ends_group || is_last;
    }
    for (guint i = 0; i < job->items->len; i++) {
        const struct runtime *runtime = evaluated_runtime(job, item_at(job->items, i));

        if (runtime)
            naming->groups[runtime->id].evaluators++;
    }
}

static void add_evaluated(struct stack_naming *naming, const struct runtime *runtime)
{
    struct interpreter_groups *groups = &naming->groups[runtime->id];

    /* The interpreter, or the thread's state in it, was not found when the sample was taken. */
    if (!groups->count) {
        add_own(naming, (struct frame){.name = language_of(runtime->language)->placeholder,
                                       .kind = runtime->language,
                                       .category = CATEGORY_APP,
                                       .flags = FRAME_UNNAMED});
    }
    add_group(naming, groups);
    for (groups->evaluators--; groups->evaluators == 0 && groups->end > groups->start;)
        add_group(naming, groups);
}

/* No evaluator is recognised in a part of the interpreter that we could not locate. The groups then
 * go after the interpreter's innermost frame. */
static void add_unplaced(struct stack_naming *naming, struct interpreter_groups *groups)
{
    const struct frame *const *frames = (const struct frame *const *)naming->frames->pdata;
    guint at = naming->frames->len;

    if (groups->end == groups->start)
        return;
    while (at && frames[at - 1]->category != CATEGORY_INTERPRETER)
        at--;
    while (at && groups->end > groups->start) {
        const struct job_item *item = item_at(naming->job->interpreter, --groups->end);

        if (item->frame)
            g_ptr_array_insert(naming->frames, (int)at++, (void *)item->frame);
    }
}

/* Puts each group of interpreter frames under the native frame that evaluates it. The innermost
 * evaluator may have no group yet, so they are matched from the root, or from the leaf if the stack
 * has no root. */
static void add_user_frames(struct stack_naming *naming, bool has_root)
{
    const struct resolver_job *job = naming->job;
    bool has_interpreter = attachments_interpreters(&job->space->attachments);

    if (has_interpreter)
        count_groups(naming);
    for (unsigned id = 0; !has_root && id < WALK_RUNTIME_COUNT; id++) {
        struct interpreter_groups *groups = &naming->groups[id];

        for (size_t count = groups->count; count > groups->evaluators; count--)
            add_group(naming, groups);
    }
    for (guint i = job->items->len; i-- > 0;) {
        const struct job_item *item = item_at(job->items, i);
        const struct runtime *runtime = has_interpreter ? evaluated_runtime(job, item) : NULL;

        if (item->frame)
            g_ptr_array_add(naming->frames, (void *)item->frame);
        else if (!item->ends_group)
            add_native(naming, item->address);
        if (runtime)
            add_evaluated(naming, runtime);
    }
    for (unsigned id = 0; has_interpreter && id < WALK_RUNTIME_COUNT; id++)
        add_unplaced(naming, &naming->groups[id]);
}

static void add_kernel_frames(struct stack_naming *naming)
{
    const struct resolver_job *job = naming->job;
    struct symbolizer *symbolizer = job->space->context->symbolizer;

    if (job->raw.flags & RAW_STACK_KERNEL_LOST)
        add_placeholder(naming, "[kernel]", FRAME_KERNEL);
    for (size_t i = job->raw.kernel_count; i-- > 0;) {
        uint64_t address = job_kernel_frames(job)[i] - (i > 0);

        if (!add_chain(naming, symbolizer_name_kernel(symbolizer, address)))
            add_placeholder(naming, "[kernel]", FRAME_KERNEL);
    }
}

static enum stack_quality quality_of(enum walk_result result)
{
    if (result == WALK_TRUNCATED)
        return STACK_TRUNCATED;
    return result == WALK_COMPLETE ? STACK_COMPLETE : STACK_INCOMPLETE;
}

bool job_name(struct resolver_job *job, bool force, GPtrArray *frames, struct resolved_stack *out)
{
    static const char *const markers[] = {
        [STACK_INCOMPLETE] = FRAME_NAME_INCOMPLETE,
        [STACK_TRUNCATED] = FRAME_NAME_TRUNCATED,
    };
    struct stack_naming naming = {job, frames, force};
    enum stack_quality quality = quality_of(job->raw.result);

    g_ptr_array_set_size(frames, 0);
    if (quality != STACK_COMPLETE)
        add_own(&naming, (struct frame){.name = markers[quality], .kind = FRAME_MARKER});
    add_user_frames(&naming, quality == STACK_COMPLETE);
    map_to_source(&naming);
    add_kernel_frames(&naming);
    if (naming.must_wait)
        return false;
    *out = (struct resolved_stack){
        .process = job->space->process,
        .time_ns = job->time_ns,
        .header = job->record,
        .frames = (const struct frame *const *)frames->pdata,
        .frame_count = frames->len,
        .quality = quality,
    };
    for (size_t i = 0; i < out->frame_count; i++)
        out->has_unnamed |= (out->frames[i]->flags & FRAME_UNNAMED) != 0;
    return true;
}
