/* A lock object points to its semaphore or, from 3.13, holds the byte that its waiters park on. It
 * is looked for in the waiting thread's frames and their globals. It does not record its holder.
 * But `with lock:` keeps the lock's bound `__exit__` on the frame's value stack for as long as the
 * block runs, so the holder is the thread that has that. */
#include "runtime/cpython/locks.h"

#include <string.h>

#include "base/clock.h"
#include "runtime/common/peek.h"
#include "runtime/cpython/lines.h"

#define SEARCH_AGAIN_NS (2 * NS_PER_SECOND)
#define HOLDER_LIFETIME_NS (50 * NS_PER_MS)
#define FOUND_LIFETIME_NS (30 * NS_PER_SECOND)

enum {
    KNOWN_LOCKS = 16,
    NAME_BYTES = 64,
    MAX_READS = 20000, /* of one search */
    MAX_FRAMES = 64,
    MAX_SLOTS = 256,
    MAX_HANDLER_BYTES = 4096,
    MAX_GLOBALS = 1024,
    MAX_MODULES = 3,
};

/* Offsets that 3.11, 3.12 and 3.13 share. 3.14 moves only the first. */
enum {
    FRAME_SLOTS = 72,
    TYPE_NAME = 24,
    DICT_KEYS = 32,
    KEYS_LOG_INDEX_BYTES = 9,
    KEYS_KIND = 10,
    KEYS_ENTRIES = 24,
    KEYS_INDICES = 32,
    KEYS_OF_STRINGS = 1,
    CODE_HANDLERS = 40,
};

/* The first words of any object. A lock and a SimpleQueue have their semaphore in `first`. A
 * built-in method has its definition there, and its object in `second`. */
struct object_start {
    uint64_t references;
    uint64_t type;
    uint64_t first;
    uint64_t second;
};

struct known_lock {
    uint64_t semaphore; /* or the address that waiters park on */
    int64_t expires_ns;
    bool is_queue;
    pid_t holder; /* these two spare a search for each of many waiters */
    int64_t holder_expires_ns;
    char name[NAME_BYTES]; /* of its global; or empty */
};

struct cpython_locks {
    const struct process_memory *memory;
    const struct cpython_layout *layout;
    struct cpython_range runtime; /* _PyRuntime, which holds the GIL */
    uint64_t method_type;
    struct known_lock known[KNOWN_LOCKS];
    int reads_left;
};

struct cpython_locks *cpython_locks_new(const struct runtime_target *target,
                                        const struct cpython_layout *layout)
{
    struct cpython_locks *locks = g_new(struct cpython_locks, 1);

    *locks = (struct cpython_locks){
        .memory = target->memory,
        .layout = layout,
        .method_type = runtime_symbol(target, "PyCFunction_Type"),
    };
    for (size_t i = 0; i < target->symbol_count; i++) {
        const struct elf_symbol *symbol = &target->symbols[i];
        uint64_t start = symbol->address + target->bias;

        if (g_str_equal(symbol->name, "_PyRuntime"))
            locks->runtime = (struct cpython_range){start, start + symbol->size_bytes};
    }
    return locks;
}

static bool read_bytes(struct cpython_locks *locks, uint64_t address, void *out, size_t size_bytes)
{
    return address && locks->reads_left-- > 0 &&
           process_memory_read(locks->memory, address, out, size_bytes) == 0;
}

static uint64_t read_word(struct cpython_locks *locks, uint64_t base, uint64_t offset)
{
    uint64_t word;

    return base && read_bytes(locks, base + offset, &word, sizeof(word)) ? word : 0;
}

static bool text_is(const struct cpython_locks *locks, uint64_t address, const char *wanted)
{
    char text[NAME_BYTES];

    return process_memory_read_string(locks->memory, address, text, sizeof(text)) == 0 &&
           g_str_equal(text, wanted);
}

static uint64_t first_thread(struct cpython_locks *locks)
{
    return read_word(locks, read_word(locks, locks->layout->interpreters, 0),
                     locks->layout->interpreter_threads);
}

/* The kernel's ID follows the pthread's. */
static pid_t thread_id(struct cpython_locks *locks, uint64_t thread)
{
    return (pid_t)read_word(locks, thread, locks->layout->thread_id + sizeof(uint64_t));
}

static uint64_t top_frame(struct cpython_locks *locks, uint64_t thread)
{
    const struct cpython_layout *layout = locks->layout;
    uint64_t frame = read_word(locks, thread, layout->thread_frame);

    return layout->cframe_frame == CPYTHON_NO_CFRAME
               ? frame
               : read_word(locks, frame, layout->cframe_frame);
}

/* Copies a frame's variables and value stack, whose sizes lie either side of the code's first line.
 * Slots above the top of the stack hold what was there last. */
static size_t read_slots(struct cpython_locks *locks, uint64_t frame, uint64_t slots[MAX_SLOTS])
{
    uint64_t code = read_word(locks, frame, locks->layout->frame_code);
    uint32_t sizes[3];

    if (!code || !read_bytes(locks, code + locks->layout->code_first_line - sizeof(*sizes), sizes,
                             sizeof(sizes)))
        return 0;
    uint64_t count = (uint64_t)sizes[0] + sizes[2];

    return count <= MAX_SLOTS &&
                   read_bytes(locks, frame + FRAME_SLOTS, slots, count * sizeof(*slots))
               ? count
               : 0;
}

static bool read_object(struct cpython_locks *locks, uint64_t address, struct object_start *object)
{
    return read_bytes(locks, address, object, sizeof(*object)) && object->references;
}

static bool is_owner(uint64_t address, const struct object_start *object, uint64_t semaphore)
{
    return object->first == semaphore ||
           address + offsetof(struct object_start, first) == semaphore;
}

static bool take_if_owner(struct cpython_locks *locks, uint64_t address, struct known_lock *known)
{
    struct object_start object;

    if (!read_object(locks, address, &object))
        return false;
    if (object.type == locks->method_type && !read_object(locks, address = object.second, &object))
        return false;
    if (!is_owner(address, &object, known->semaphore))
        return false;
    known->is_queue =
        text_is(locks, read_word(locks, object.type, TYPE_NAME), "_queue.SimpleQueue");
    return true;
}

static void read_name(struct cpython_locks *locks, uint64_t string, char name[NAME_BYTES])
{
    const struct cpython_layout *layout = locks->layout;
    uint64_t state = read_word(locks, string, layout->object_header + CPYTHON_STRING_STATE);

    if (!(state >> layout->string_kind_shift & CPYTHON_STRING_IS_ASCII) ||
        process_memory_read_string(locks->memory, string + layout->ascii_data, name, NAME_BYTES))
        *name = '\0';
}

static bool search_globals(struct cpython_locks *locks, uint64_t globals, struct known_lock *known)
{
    uint64_t keys = read_word(locks, globals, DICT_KEYS);
    uint64_t count = read_word(locks, keys, KEYS_ENTRIES);
    uint64_t index_bytes = UINT64_C(1) << (read_word(locks, keys, KEYS_LOG_INDEX_BYTES) & 31);
    struct {
        uint64_t key, value;
    } entries[MAX_GLOBALS];

    count = MIN(count, MAX_GLOBALS);
    if ((uint8_t)read_word(locks, keys, KEYS_KIND) != KEYS_OF_STRINGS ||
        !read_bytes(locks, keys + KEYS_INDICES + index_bytes, entries, count * sizeof(*entries)))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        if (take_if_owner(locks, entries[i].value, known)) {
            read_name(locks, entries[i].key, known->name);
            return true;
        }
    }
    return false;
}

/* Returns whether it found the semaphore's object. */
static bool search_thread(struct cpython_locks *locks, pid_t tid, struct known_lock *known)
{
    uint64_t globals_offset = locks->layout->minor == 11 ? 8 : 24;
    uint64_t thread = first_thread(locks);
    uint64_t slots[MAX_SLOTS];
    uint64_t searched = 0;

    while (thread && thread_id(locks, thread) != tid)
        thread = read_word(locks, thread, CPYTHON_THREAD_NEXT);
    uint64_t top = top_frame(locks, thread);
    uint64_t frame = top;

    for (int modules = 0; frame && modules < MAX_MODULES;) {
        uint64_t globals = read_word(locks, frame, globals_offset);

        if (globals != searched && search_globals(locks, globals, known))
            return true;
        modules += globals != searched;
        searched = globals;
        frame = read_word(locks, frame, locks->layout->frame_previous);
    }
    for (size_t i = locks->layout->minor <= 13 ? read_slots(locks, top, slots) : 0; i-- > 0;)
        if (take_if_owner(locks, slots[i], known))
            return true;
    return false;
}

static bool is_exit_of(struct cpython_locks *locks, uint64_t address, uint64_t semaphore)
{
    struct object_start method;
    struct object_start lock;

    return read_object(locks, address, &method) && method.type == locks->method_type &&
           read_object(locks, method.second, &lock) && is_owner(method.second, &lock, semaphore) &&
           text_is(locks, read_word(locks, method.first, 0), "__exit__");
}

/* The slots above these may have the `__exit__` of a lock that is only being asked for, or of a
 * block that has ended. */
static size_t count_held_slots(struct cpython_locks *locks, uint64_t frame)
{
    const struct cpython_layout *layout = locks->layout;
    uint64_t code = read_word(locks, frame, layout->frame_code);
    uint64_t handlers = read_word(locks, code, CODE_HANDLERS);
    uint64_t size_bytes = read_word(locks, handlers, layout->object_header + CPYTHON_LENGTH);
    uint8_t table[MAX_HANDLER_BYTES];

    size_bytes = MIN(size_bytes, sizeof(table));
    if (!size_bytes || !read_bytes(locks, handlers + layout->object_header + CPYTHON_BYTES_DATA,
                                   table, size_bytes))
        return 0;
    uint32_t depth = cpython_handler_depth(cursor_over(table, size_bytes),
                                           read_word(locks, frame, layout->frame_position) - code -
                                               layout->code_bytes);

    return depth ? (size_t)depth +
                       (uint32_t)read_word(locks, code, layout->code_first_line + sizeof(uint32_t))
                 : 0;
}

static bool frame_holds(struct cpython_locks *locks, uint64_t frame, uint64_t semaphore)
{
    uint64_t slots[MAX_SLOTS];
    size_t held = count_held_slots(locks, frame);
    size_t count = held ? read_slots(locks, frame, slots) : 0;

    for (size_t i = MIN(held, count); i-- > 0;)
        if (is_exit_of(locks, slots[i], semaphore))
            return true;
    return false;
}

static pid_t search_holder(struct cpython_locks *locks, uint64_t semaphore)
{
    for (uint64_t thread = first_thread(locks); thread;
         thread = read_word(locks, thread, CPYTHON_THREAD_NEXT)) {
        uint64_t frame = top_frame(locks, thread);

        for (int depth = 0; frame && depth < MAX_FRAMES; depth++) {
            if (frame_holds(locks, frame, semaphore))
                return thread_id(locks, thread);
            frame = read_word(locks, frame, locks->layout->frame_previous);
        }
    }
    return 0;
}

static struct known_lock *find_known(struct cpython_locks *locks, const struct runtime_wait *wait,
                                     uint64_t semaphore)
{
    struct known_lock *known = &locks->known[semaphore / 16 % KNOWN_LOCKS];
    int64_t now_ns = clock_monotonic_ns();

    if (known->semaphore == semaphore &&
        now_ns < (wait->is_waiting ? known->holder_expires_ns : known->expires_ns))
        return known;
    struct known_lock found = {semaphore, now_ns + FOUND_LIFETIME_NS, .name = ""};

    if (search_thread(locks, wait->namespace_tid, &found) || known->semaphore != semaphore)
        *known = found;
    if (!*found.name && !found.is_queue)
        known->expires_ns = now_ns + SEARCH_AGAIN_NS;
    return known;
}

void cpython_locks_find(struct cpython_locks *locks, const struct runtime_wait *wait,
                        struct runtime_lock *lock)
{
    const struct cpython_layout *layout = locks->layout;

    if (wait->futex >= locks->runtime.start && wait->futex < locks->runtime.end) {
        *lock = (struct runtime_lock){.reason = REASON_GIL, .kind = "GIL", .naming = LOCK_BY_KIND};
        return;
    }
    if (!wait->is_semaphore)
        return;
    *lock = (struct runtime_lock){.reason = REASON_LOCK, .kind = "lock"};
    if (layout->minor < 11 || layout->object_header != 2 * sizeof(uint64_t)) {
        lock->naming = wait->is_on_stack ? LOCK_BY_CALLER : LOCK_BY_ADDRESS;
        return;
    }
    /* A thread that parks has a semaphore of its own, which follows the address that it parks on.
     */
    lock->identity = wait->is_on_stack ? wait->before_futex : wait->futex;
    locks->reads_left = MAX_READS;
    struct known_lock *known = find_known(locks, wait, lock->identity);

    if (known->is_queue) {
        *lock = (struct runtime_lock){.is_for_work = true};
        return;
    }
    if (*known->name) {
        g_strlcpy(lock->kind, known->name, sizeof(lock->kind));
        lock->naming = LOCK_BY_KIND;
    }
    if (!wait->is_waiting || layout->minor > 13)
        return;
    if (clock_monotonic_ns() >= known->holder_expires_ns) {
        known->holder = search_holder(locks, lock->identity);
        known->holder_expires_ns = clock_monotonic_ns() + HOLDER_LIFETIME_NS;
    }
    lock->holder = known->holder;
}
