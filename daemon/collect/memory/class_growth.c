/* Takes each histogram in a thread of its own, since a large heap takes seconds. */
#include "collect/memory/class_growth.h"

#include <sys/eventfd.h>
#include <sys/pidfd.h>

#include "base/cleanup.h"

enum {
    MAX_ALLOCATORS = 4096
};

struct class_growth {
    const struct runtime_allocations *runtime;
    struct stack_table *stacks;
    pid_t pid;
    int pidfd;
    int cancel_fd;
    enum class_growth_phase phase;
    uint64_t duration_ns;
    uint64_t second_ns;     /* when that is due; UINT64_MAX until the first has ended */
    GHashTable *allocators; /* bytes, by struct held_stack */
    GHashTable *first;      /* struct runtime_type_total, by name */
    GHashTable *second;

    GThread *thread;
    int has_answer; /* atomic; until it is set, the thread owns what follows */
    int result;
    GHashTable *answer;
    struct error error;
};

static void *take(void *data)
{
    struct class_growth *growth = data;

    growth->result = growth->runtime->take_histogram(growth->pid, growth->pidfd, growth->cancel_fd,
                                                     &growth->answer, &growth->error);
    g_atomic_int_set(&growth->has_answer, true);
    return NULL;
}

static void begin_histogram(struct class_growth *growth, enum class_growth_phase phase)
{
    growth->phase = phase;
    growth->has_answer = false;
    growth->thread = g_thread_new("histogram", take, growth);
}

struct class_growth *class_growth_start(const struct runtime_allocations *runtime, pid_t pid,
                                        uint64_t duration_ns, struct stack_table *stacks)
{
    struct class_growth *growth = g_new(struct class_growth, 1);

    *growth = (struct class_growth){
        .runtime = runtime,
        .stacks = stacks,
        .pid = pid,
        .pidfd = pidfd_open(pid, 0),
        .cancel_fd = eventfd(0, EFD_CLOEXEC),
        .duration_ns = duration_ns,
        .second_ns = UINT64_MAX,
        .allocators = g_hash_table_new(NULL, NULL),
    };
    begin_histogram(growth, CLASS_GROWTH_FIRST);
    return growth;
}

static void release_allocator(void *stack, void *bytes, void *stacks)
{
    stack_table_release(stacks, stack);
}

void class_growth_free(struct class_growth *growth)
{
    eventfd_write(growth->cancel_fd, 1);
    g_clear_pointer(&growth->thread, g_thread_join);
    g_hash_table_foreach(growth->allocators, release_allocator, growth->stacks);
    g_hash_table_unref(growth->allocators);
    g_clear_pointer(&growth->first, g_hash_table_unref);
    g_clear_pointer(&growth->second, g_hash_table_unref);
    g_clear_pointer(&growth->answer, g_hash_table_unref);
    fd_close(&growth->pidfd);
    fd_close(&growth->cancel_fd);
    g_free(growth);
}

enum class_growth_phase class_growth_advance(struct class_growth *growth, uint64_t now_ns)
{
    if (growth->phase == CLASS_GROWTH_BETWEEN && now_ns >= growth->second_ns)
        begin_histogram(growth, CLASS_GROWTH_SECOND);
    if (!growth->thread || !g_atomic_int_get(&growth->has_answer))
        return growth->phase;
    g_clear_pointer(&growth->thread, g_thread_join);
    if (growth->result < 0)
        return growth->phase = CLASS_GROWTH_FAILED;
    if (growth->phase == CLASS_GROWTH_SECOND) {
        growth->second = g_steal_pointer(&growth->answer);
        return growth->phase = CLASS_GROWTH_DONE;
    }
    growth->first = g_steal_pointer(&growth->answer);
    growth->second_ns = now_ns + growth->duration_ns;
    return growth->phase = CLASS_GROWTH_BETWEEN;
}

enum class_growth_phase class_growth_phase(const struct class_growth *growth)
{
    return growth->phase;
}

uint64_t class_growth_left_ns(const struct class_growth *growth, uint64_t now_ns)
{
    return MIN(growth->second_ns - MIN(now_ns, growth->second_ns), growth->duration_ns);
}

int class_growth_error(const struct class_growth *growth, struct error *error)
{
    return error_set(error, growth->result, "process %d: %s", growth->pid, growth->error.message);
}

bool class_growth_note(struct class_growth *growth, const struct store_sample *sample,
                       uint64_t time_ns)
{
    const struct store_stack *frames = &sample->stack;

    if (time_ns > growth->second_ns || !frames->depth ||
        frames->frames[frames->depth - 1]->kind != FRAME_TYPE)
        return false;

    struct held_stack *stack = stack_table_hold(growth->stacks, *frames);
    uintptr_t bytes = (uintptr_t)g_hash_table_lookup(growth->allocators, stack);
    bool has_room = bytes || g_hash_table_size(growth->allocators) < MAX_ALLOCATORS;

    if (has_room)
        g_hash_table_insert(growth->allocators, stack, (void *)(bytes + MAX(sample->amount, 1)));
    if (bytes || !has_room)
        stack_table_release(growth->stacks, stack);
    return has_room;
}

static const char *type_of(const struct held_stack *stack)
{
    return stack->frames[stack->depth - 1]->name;
}

static struct runtime_type_total growth_of(const struct class_growth *growth, const char *type)
{
    const struct runtime_type_total none = {0};
    const struct runtime_type_total *before = g_hash_table_lookup(growth->first, type) ?: &none;
    const struct runtime_type_total *after =
        g_hash_table_lookup(growth->second ?: growth->first, type) ?: &none;

    return (struct runtime_type_total){after->count - MIN(before->count, after->count),
                                       after->bytes - MIN(before->bytes, after->bytes)};
}

/* Returns the bytes that were seen allocated, by type. */
static GHashTable *add_allocators(const struct class_growth *growth, struct inuse_reading *reading)
{
    GHashTable *allocated = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iterator;
    void *stack;
    void *bytes;

    g_hash_table_iter_init(&iterator, growth->allocators);
    while (g_hash_table_iter_next(&iterator, &stack, &bytes)) {
        uintptr_t sum = (uintptr_t)g_hash_table_lookup(allocated, type_of(stack));

        g_hash_table_insert(allocated, (void *)type_of(stack), (void *)(sum + (uintptr_t)bytes));
    }
    g_hash_table_iter_init(&iterator, growth->allocators);
    while (g_hash_table_iter_next(&iterator, &stack, &bytes)) {
        struct runtime_type_total grown = growth_of(growth, type_of(stack));
        double share = (double)(uintptr_t)bytes /
                       (double)(uintptr_t)g_hash_table_lookup(allocated, type_of(stack));

        inuse_reading_add(reading, stack, NULL, share * (double)grown.count,
                          share * (double)grown.bytes);
    }
    return allocated;
}

void class_growth_read(const struct class_growth *growth, struct inuse_reading *reading)
{
    g_autoptr(GHashTable) allocated = add_allocators(growth, reading);
    GHashTableIter iterator;
    void *type;
    void *value;

    g_hash_table_iter_init(&iterator, growth->second ?: growth->first);
    while (g_hash_table_iter_next(&iterator, &type, &value)) {
        const struct runtime_type_total *total = value;
        struct runtime_type_total grown = growth_of(growth, type);

        inuse_reading_add_marker(reading, FRAME_NAME_ALREADY_LIVE, type,
                                 (double)(total->count - grown.count),
                                 (double)(total->bytes - grown.bytes));
        if (grown.bytes && !g_hash_table_contains(allocated, type))
            inuse_reading_add_marker(reading, FRAME_NAME_NO_ALLOCATOR, type, (double)grown.count,
                                     (double)grown.bytes);
    }
}
