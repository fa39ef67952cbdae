/* Names a stack whose walk has ended. Every frame is asked for in one pass, even once the stack is
 * known to have to wait, so that the symbolizer can batch the questions. */
#include <inttypes.h>
#include <string.h>

#include "collect/stacks/resolver_job.h"

struct stack_naming {
    struct resolver_job *job;
    GPtrArray *frames;
    bool force;
    bool must_wait;
    guint interpreter_walk_end; /* items from here on have been placed */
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
static void add_group(struct stack_naming *naming)
{
    const GArray *interpreter = naming->job->interpreter;

    while (naming->interpreter_walk_end > 0) {
        const struct job_item *item = item_at(interpreter, --naming->interpreter_walk_end);

        if (item->frame)
            g_ptr_array_add(naming->frames, (void *)item->frame);
        if (naming->interpreter_walk_end > 0 &&
            item_at(interpreter, naming->interpreter_walk_end - 1)->ends_group)
            return;
    }
}

/* Stands for the frames of a sample that was taken before the interpreter was found. */
static void add_missing_group(struct stack_naming *naming)
{
    const struct attachments *attachments = &naming->job->space->attachments;
    const struct attachment *owner =
        attachments_get(attachments, attachments_interpreter(attachments));
    g_autofree char *name = g_strdup_printf("[%s]", owner->runtime->name);

    add_placeholder(naming, name, FRAME_JIT);
}

static bool is_evaluator(const struct resolver_job *job, const struct job_item *item)
{
    uint64_t end;
    const struct attachment *owner =
        item->frame ? NULL : attachments_find(&job->space->attachments, item->address, &end);

    return owner && owner->runtime->is_interpreter;
}

static size_t count_evaluators(const struct resolver_job *job)
{
    size_t count = 0;

    for (guint i = 0; job->space->attachments.revision && i < job->items->len; i++)
        count += is_evaluator(job, item_at(job->items, i));
    return count;
}

static size_t count_groups(const GArray *interpreter)
{
    size_t count = 0;

    for (guint i = 0; interpreter && i < interpreter->len; i++)
        count += item_at(interpreter, i)->ends_group || i + 1 == interpreter->len;
    return count;
}

/* Puts each group of interpreter frames under the native frame that evaluates it. The innermost
 * evaluator may have no group yet, so they are matched from the root, or from the leaf if the stack
 * has no root. */
static void add_user_frames(struct stack_naming *naming, bool has_root)
{
    const struct resolver_job *job = naming->job;
    size_t evaluators = count_evaluators(job);

    naming->interpreter_walk_end = job->interpreter ? job->interpreter->len : 0;
    for (size_t groups = count_groups(job->interpreter); !has_root && groups > evaluators; groups--)
        add_group(naming);
    for (guint i = job->items->len; i-- > 0;) {
        const struct job_item *item = item_at(job->items, i);

        if (item->frame)
            g_ptr_array_add(naming->frames, (void *)item->frame);
        else if (!item->ends_group)
            add_native(naming, item->address);
        if (!evaluators || !is_evaluator(job, item))
            continue;
        if (!job->interpreter)
            add_missing_group(naming);
        add_group(naming);
        for (evaluators--; evaluators == 0 && naming->interpreter_walk_end;)
            add_group(naming);
    }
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
