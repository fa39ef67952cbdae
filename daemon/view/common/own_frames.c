/* Remembers each stack's own frame. */
#include "view/common/own_frames.h"

#include "profile/frame_text.h"
#include "profile/function_id.h"
#include "profile/own_code.h"

enum {
    ENTRY_BYTES = 32,
    PLUMBING_FRAMES = 48, /* from the innermost, which are the kernel's */
};

struct own_frames {
    struct store_reader *reader;
    GHashTable *by_stack;
    GPtrArray *frames;
};

/* PostgreSQL waits and wakes through functions of its own, which say nothing of the place. */
static const char *const plumbing[] = {
    "WaitEventSet",     "WaitLatch",   "SetLatch", "ProcSleep",   "ProcWakeup",  "ProcLockWakeup",
    "ProcReleaseLocks", "PGSemaphore", "LWLock",   "LockAcquire", "LockRelease", NULL};

static size_t depth_without_plumbing(const GPtrArray *frames)
{
    for (guint i = frames->len - MIN(frames->len, PLUMBING_FRAMES); i < frames->len; i++) {
        const struct frame *frame = frames->pdata[i];

        for (const char *const *prefix = plumbing; frame->kind == FRAME_NATIVE && *prefix; prefix++)
            if (g_str_has_prefix(frame->name, *prefix))
                return i;
    }
    return frames->len;
}

/* A stripped file names only some of its functions, and a caller's name says more than an address.
 */
static const struct frame *find_named(const GPtrArray *frames)
{
    const struct frame *const *all = (const struct frame *const *)frames->pdata;
    size_t depth = depth_without_plumbing(frames);
    const struct frame *innermost = frames_innermost_own(all, depth);

    if (!innermost || !(innermost->flags & FRAME_UNNAMED))
        return innermost;
    for (size_t i = depth; i-- > 0;)
        if (!(all[i]->flags & FRAME_UNNAMED) && frame_is_own(all[i]))
            return g_str_equal(all[i]->name, "main") ? innermost : all[i];
    return innermost;
}

struct own_frames *own_frames_new(struct store_reader *reader)
{
    return g_memdup2(&(struct own_frames){reader, g_hash_table_new(NULL, NULL), g_ptr_array_new()},
                     sizeof(struct own_frames));
}

void own_frames_free(struct own_frames *frames)
{
    g_hash_table_unref(frames->by_stack);
    g_ptr_array_unref(frames->frames);
    g_free(frames);
}

const struct frame *own_frames_find(struct own_frames *frames, uint64_t stack)
{
    void *own;

    if (g_hash_table_lookup_extended(frames->by_stack, (void *)stack, NULL, &own))
        return own;
    store_stack_frames(frames->reader, stack, frames->frames, NULL);
    own = (void *)find_named(frames->frames);
    store_reader_charge(frames->reader, ENTRY_BYTES);
    g_hash_table_insert(frames->by_stack, (void *)stack, own);
    return own;
}

static struct frame without_variant(const struct frame *frame)
{
    struct frame plain = *frame;

    plain.signature = "";
    plain.tier = TIER_NONE;
    return plain;
}

char *frame_function(const struct frame *frame)
{
    if (!frame)
        return NULL;
    struct frame plain = without_variant(frame);

    return frame_text(&plain, 0);
}

char *frame_place(const struct frame *frame)
{
    if (!frame)
        return NULL;
    struct frame plain = without_variant(frame);
    g_autofree char *name = frame_function_name(&plain);

    if (!*frame->file || !frame->line)
        return g_steal_pointer(&name);
    return g_strdup_printf("%s (%s:%u)", name, path_name(frame->file), frame->line);
}
