/* Tells why a goroutine waits from the function that parked it. The runtime's own numbers for that
 * change with each release, and these names have not. */
#include "runtime/go/goroutines.h"

/* How far from the innermost frame a name may be. */
enum {
    PARKING_FRAMES = 4
};

static const struct {
    const char *prefix;
    enum wait_reason reason;
} parkers[] = {
    {"runtime.chanrecv", REASON_CHANNEL},
    {"runtime.chansend", REASON_CHANNEL},
    {"runtime.selectgo", REASON_CHANNEL},
    {"runtime.block", REASON_CHANNEL},
    {"runtime.semacquire", REASON_LOCK},
    {"sync.runtime_notifyListWait", REASON_LOCK},
    {"runtime.netpollblock", REASON_NETWORK},
    {"time.Sleep", REASON_SLEEP},
    {"runtime.gc", REASON_GC},
    {"runtime.GC", REASON_GC},
    {"runtime.stopTheWorld", REASON_GC},
};

/* The outermost decides, since the collector also waits on semaphores. */
static enum wait_reason reason_of(const struct task_stack *stack)
{
    for (size_t i = stack->count - MIN(stack->count, PARKING_FRAMES); i < stack->count; i++)
        for (size_t row = 0; row < G_N_ELEMENTS(parkers); row++)
            if (g_str_has_prefix(stack->frames[i]->name, parkers[row].prefix))
                return parkers[row].reason;
    return REASON_OTHER;
}

/* As Go's own profile does, this leaves out the goroutines that the runtime starts for itself. They
 * would show as the garbage collector's waits all day. */
static bool is_runtimes_own(const struct task_stack *stack, size_t first)
{
    for (size_t i = first; i < stack->count; i++) {
        const char *name = stack->frames[i]->name;

        if (!g_str_has_prefix(name, "runtime.") && !g_str_has_prefix(name, "unique."))
            return false;
    }
    return true;
}

/* A whole stack begins with the `go` statement's frames, then runtime.goexit. One frame that names
 * the creator takes the place of all those. */
bool goroutine_describe(struct task_stack *stack)
{
    size_t root = 0;

    while (root < stack->count && !g_str_equal(stack->frames[root]->name, "runtime.goexit"))
        root++;
    stack->reason = reason_of(stack);
    if (root == stack->count)
        return true;
    if (is_runtimes_own(stack, root))
        return false;
    if (root) {
        const struct frame *creator = stack->frames[root - 1];

        g_snprintf(stack->root_name, sizeof(stack->root_name), "created by %s", creator->name);
        stack->root = (struct frame){stack->root_name, .file = creator->file, .line = creator->line,
                                     .kind = FRAME_MARKER};
        frame_finish(&stack->root);
        stack->frames[root] = &stack->root;
    }
    stack->frames += root + !root;
    stack->count -= root + !root;
    return true;
}
