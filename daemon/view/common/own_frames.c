/* Remembers each stack's own frame. */
#include "view/common/own_frames.h"

#include "profile/frame_text.h"
#include "profile/function_id.h"
#include "profile/own_code.h"

enum {
    ENTRY_BYTES = 32
};

struct own_frames {
    struct store_reader *reader;
    GHashTable *by_stack;
    GPtrArray *frames;
};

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
    own = (void *)frames_innermost_own((const struct frame *const *)frames->frames->pdata,
                                       frames->frames->len);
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
