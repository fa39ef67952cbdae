/* A direct-mapped index over an arena, which starts again when it is full. A hit touches one slot
 * and one run of pointers, which matters because the CPU's caches are cold. */
#include "collect/stacks/repeats.h"

#include <glib.h>

#include "base/clock.h"

/* A debug package may have been installed meanwhile. */
#define NATIVE_LIFETIME_NS (20 * NS_PER_SECOND)
/* A JIT can put other code for the same function at the same address. */
#define RUNTIME_LIFETIME_NS (2 * NS_PER_SECOND)

enum {
    SLOTS = 1 << 13,
    ARENA_FRAMES = 1 << 17,
};

struct repeat {
    uint64_t key;
    uint64_t expires_ns;
    uint32_t era;
    uint32_t first_frame;
    uint32_t frame_count;
    uint8_t quality;
    bool has_unnamed;
};

struct repeats {
    uint32_t era; /* slots of another are empty */
    uint32_t used_frames;
    struct repeat slots[SLOTS];
    const struct frame *frames[ARENA_FRAMES];
};

struct repeats *repeats_new(void)
{
    return g_new0(struct repeats, 1);
}

void repeats_free(struct repeats *repeats)
{
    g_free(repeats);
}

void repeats_forget(struct repeats *repeats)
{
    repeats->era++;
    repeats->used_frames = 0;
}

bool repeats_find(const struct repeats *repeats, uint64_t key, struct resolved_stack *stack)
{
    const struct repeat *repeat = &repeats->slots[key % SLOTS];

    if (repeat->key != key || repeat->era != repeats->era || stack->time_ns >= repeat->expires_ns)
        return false;
    stack->frames = repeats->frames + repeat->first_frame;
    stack->frame_count = repeat->frame_count;
    stack->quality = repeat->quality;
    stack->has_unnamed = repeat->has_unnamed;
    return true;
}

/* Returns 0 if a later try may find a name that this one lacks. */
static uint64_t lifetime_ns(const struct resolved_stack *stack)
{
    uint64_t result_ns = NATIVE_LIFETIME_NS;

    for (size_t i = 0; i < stack->frame_count; i++) {
        const struct frame *frame = stack->frames[i];
        bool is_unnamed = frame->flags & FRAME_UNNAMED;

        if (frame->kind == FRAME_MARKER || (frame->kind == FRAME_KERNEL && !is_unnamed) ||
            (frame->kind == FRAME_NATIVE && *frame->module))
            continue;
        if (is_unnamed)
            return 0;
        result_ns = RUNTIME_LIFETIME_NS;
    }
    return result_ns;
}

void repeats_add(struct repeats *repeats, uint64_t key, const struct resolved_stack *stack)
{
    uint64_t life_ns = lifetime_ns(stack);

    if (!life_ns || stack->frame_count > ARENA_FRAMES)
        return;
    if (repeats->used_frames + stack->frame_count > ARENA_FRAMES)
        repeats_forget(repeats);
    repeats->slots[key % SLOTS] = (struct repeat){
        .key = key,
        .expires_ns = stack->time_ns + life_ns,
        .era = repeats->era,
        .first_frame = repeats->used_frames,
        .frame_count = stack->frame_count,
        .quality = stack->quality,
        .has_unnamed = stack->has_unnamed,
    };
    for (size_t i = 0; i < stack->frame_count; i++)
        repeats->frames[repeats->used_frames++] = stack->frames[i];
}
