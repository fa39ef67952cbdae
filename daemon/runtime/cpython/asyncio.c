/* Reads the stacks of the tasks that are drawn, with the walker that BPF uses for a running task's
 * awaiters, and tells why they wait. */
#include "runtime/cpython/asyncio.h"

#include "runtime/common/peek.h"
#include "runtime/cpython/task_registry.h"

enum {
    TASK_MAX_BYTES = 512
};

struct asyncio {
    struct task_registry registry;
    struct runtime_plan *plan;
};

/* The innermost frame decides, by its file and the start of its name. */
static const struct {
    const char *file;
    const char *name;
    enum wait_reason reason;
} awaits[] = {
    {"/asyncio/tasks.py", "sleep", REASON_SLEEP},
    {"/asyncio/locks.py", "", REASON_LOCK},
    {"/asyncio/queues.py", "", REASON_CHANNEL},
    {"/asyncio/base_subprocess.py", "", REASON_CHILD},
    {"/asyncio/subprocess.py", "", REASON_CHILD},
    {"/asyncio/streams.py", "", REASON_NETWORK},
    {"/asyncio/selector_events.py", "", REASON_NETWORK},
    {"/asyncio/base_events.py", "", REASON_NETWORK},
    {"/aiohttp/streams.py", "", REASON_NETWORK},
    {"/aiohttp/base_protocol.py", "", REASON_NETWORK},
    {"/aiohttp/connector.py", "", REASON_NETWORK},
    {"/aiohttp/web_protocol.py", "RequestHandler.start", REASON_NETWORK},
};

static int open_asyncio(const struct task_target *target, void **state, struct error *error)
{
    struct asyncio found = {.plan = target->plan};
    int result = task_registry_open(target, &found.registry, error);

    if (result == 0)
        *state = g_memdup2(&found, sizeof(found));
    return result;
}

/* Up to 3.13 nothing publishes where a task keeps its coroutine, and that has moved within
 * releases. It is the only member that can be a suspended one. */
static void find_coroutine(struct cpython_layout *layout, uint64_t task, struct walk *walk)
{
    uint64_t type = cpython_member(walk, layout, task, CPYTHON_OBJECT_TYPE);
    uint64_t size_bytes = cpython_member(walk, layout, type, CPYTHON_TYPE_BASIC_SIZE);

    for (uint64_t at = layout->object_header + 8; at < MIN(size_bytes, TASK_MAX_BYTES); at += 8) {
        uint64_t object = cpython_word(walk, task + at);

        if (cpython_type_name(walk, layout, object) == CPYTHON_COROUTINE &&
            cpython_is_suspended(walk, layout, cpython_generator_frame(layout, object))) {
            layout->task_coroutine = at;
            return;
        }
    }
}

/* Returns the address of the task's innermost frame, or 0 if it is not suspended. */
static uint64_t descend(struct walk *walk, const struct cpython_layout *layout, uint64_t task)
{
    struct cpython_awaits *at = cpython_awaits_of(walk);

    at->hops = at->is_cut = 0;
    cpython_awaits_enter(walk, layout, task);
    for (int i = 0; i < 2 * AWAITS_MAX_FRAMES + 2 && at->phase == AWAITS_DESCEND; i++)
        cpython_awaits_step(walk);
    return at->phase == AWAITS_LIST ? at->frames[at->count - 1] : 0;
}

static enum walk_result emit_frames(struct walk *walk)
{
    const struct cpython_awaits *at = cpython_awaits_of(walk);

    for (int i = 0; i < WALK_MAX_WORDS && at->phase != AWAITS_DONE; i++)
        if (cpython_emit_suspended(walk) != WALK_CONTINUE)
            return WALK_TRUNCATED;
    return at->is_cut ? WALK_TRUNCATED : WALK_COMPLETE;
}

/* A future that is done has handed its callbacks to the loop, the task's wake-up among them. */
static bool is_done(struct walk *walk, const struct cpython_layout *layout, uint64_t future)
{
    uint64_t name = cpython_type_name(walk, layout, future);

    return (name == CPYTHON_FUTURE || name == CPYTHON_GATHERING) &&
           !cpython_callback(walk, layout, future, 0) && !cpython_callback(walk, layout, future, 1);
}

/* A task without a future to await is running, is about to, or has ended. The address of a future
 * is soon used again, so the innermost frame must not have moved on either. */
static void sample_one(struct task_registry *registry, uint64_t task, struct task_round *round)
{
    struct cpython_layout *layout = &registry->layout;
    struct walk *walk = round->walk;

    task_round_begin_stack(round);
    if (!layout->task_coroutine)
        find_coroutine(layout, task, walk);

    uint64_t waiter = layout->task_coroutine ? cpython_waiter(walk, layout, task) : 0;

    if (!waiter || is_done(walk, layout, waiter))
        return;

    uint64_t leaf = descend(walk, layout, task);
    uint64_t position = leaf ? cpython_word(walk, leaf + layout->frame_position) : 0;
    enum walk_result result = leaf ? emit_frames(walk) : WALK_INCOMPLETE;

    if (peek_word(registry->memory, task + layout->task_coroutine - 8) != waiter ||
        (leaf && peek_word(registry->memory, leaf + layout->frame_position) != position))
        round->moved++;
    else if (leaf)
        round->add(round, result, false);
}

static int sample(void *state, struct task_round *round)
{
    struct asyncio *asyncio = state;
    const struct cpython_layout *layout = &asyncio->registry.layout;
    struct cpython_layout *published = (struct cpython_layout *)asyncio->plan->data;

    round->walk->source->runtime_data[WALK_RUNTIME_CPYTHON] = layout;

    int result = task_registry_draw(&asyncio->registry, round, sample_one);

    round->changed_plan = published->task_coroutine != layout->task_coroutine;
    if (round->changed_plan)
        *published = *layout;
    return result;
}

static bool describe(struct task_stack *stack)
{
    const struct frame *leaf = stack->count ? stack->frames[stack->count - 1] : NULL;

    stack->reason = REASON_OTHER;
    for (size_t i = 0; leaf && i < G_N_ELEMENTS(awaits); i++)
        if (g_str_has_suffix(leaf->file, awaits[i].file) &&
            g_str_has_prefix(leaf->name, awaits[i].name))
            stack->reason = awaits[i].reason;
    return true;
}

const struct task_reader asyncio_reader = {
    .name = "asyncio",
    .runtime = WALK_RUNTIME_CPYTHON,
    .library = "*/_asyncio.*.so",
    .symbols = (const char *const[]){"_PyRuntime", ASYNCIO_OFFSETS_SYMBOL, NULL},
    .open = open_asyncio,
    .sample = sample,
    .describe = describe,
    .close = g_free,
};
