/* Replaces the offsets that a diff cannot match with their binaries. */
#include "profile/unmatched.h"

#include "profile/stable_name.h"

#include <string.h>

struct stripped {
    const char *build_id;
    struct frame *whole;
    bool is_one_build;
};

static void free_binary(void *binary)
{
    g_free(((struct stripped *)binary)->whole);
    g_free(binary);
}

/* Returns NULL unless the frame is an offset or an address. */
static struct stripped *binary_of(GHashTable *binaries, const struct frame *frame)
{
    const char *offset = g_strrstr(frame->name, "+0x");

    if (frame->kind != FRAME_NATIVE || !(frame->flags & FRAME_UNNAMED) ||
        (!offset && !g_str_has_prefix(frame->name, "0x")))
        return NULL;

    g_autofree char *name =
        offset ? g_strdup_printf("[%.*s]", (int)(offset - frame->name), frame->name)
               : g_strdup("[unknown]");
    g_autofree char *key = stable_path(name);
    struct stripped *binary = g_hash_table_lookup(binaries, key);
    if (binary)
        return binary;
    binary = g_new(struct stripped, 1);
    *binary = (struct stripped){
        .build_id = frame->build_id,
        .whole = frame_copy(
            &(struct frame){.name = name, .module = frame->module, .flags = FRAME_UNNAMED}),
        .is_one_build = *frame->build_id,
    };
    g_hash_table_insert(binaries, g_steal_pointer(&key), binary);
    return binary;
}

GPtrArray *unmatched_by_module(const struct profile *profile)
{
    if (!profile->info.is_diff)
        return g_ptr_array_ref(profile->frames);

    g_autoptr(GHashTable) binaries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_binary);
    GPtrArray *frames = g_ptr_array_new_full(profile->frames->len, g_free);

    for (uint32_t id = 0; id < profile->frames->len; id++) {
        const struct frame *frame = profile_frame(profile, id);
        struct stripped *binary = binary_of(binaries, frame);
        if (binary && strcmp(binary->build_id, frame->build_id) != 0)
            binary->is_one_build = false;
    }
    for (uint32_t id = 0; id < profile->frames->len; id++) {
        const struct frame *frame = profile_frame(profile, id);
        const struct stripped *binary = binary_of(binaries, frame);
        g_ptr_array_add(frames,
                        frame_copy(binary && !binary->is_one_build ? binary->whole : frame));
    }
    return frames;
}

bool unmatched_is_module(const struct frame *frame)
{
    return frame->kind == FRAME_NATIVE && frame->flags & FRAME_UNNAMED && *frame->name == '[' &&
           g_str_has_suffix(frame->name, "]");
}
