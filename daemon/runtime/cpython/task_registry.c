/* Finds the module _asyncio in sys.modules, and its tasks from there. */
#include "runtime/cpython/task_registry.h"

#include "runtime/common/peek.h"

enum {
    OLDEST_MINOR = 11,
    FIRST_MINOR_WITH_LISTS = 14,
    MODULES_IN_3_11 = 888,
    MODULES_IN_3_12 = 944,
    MODULES_WORD_IN_3_13 = 11, /* of _Py_DebugOffsets; one more from 3.14 */
    MAX_INTERPRETERS = 64,
    MAX_ENTRIES = 1 << 15,
    ENTRIES_AGAIN = 64, /* since entries move down when a dictionary drops deleted ones */
    KEYS_KIND = 10,     /* a byte: 0 if the entries begin with hashes */
    WEAK_SET_ATTRIBUTES = 4,
};

/* The words of _Py_AsyncioModuleDebugOffsets. */
enum {
    WORD_TASK_BYTES = 0,
    WORD_TASK_COROUTINE = 5,
    WORD_TASK_NODE = 6,
    WORD_INTERPRETER_BYTES = 7,
    WORD_INTERPRETER_LIST = 8,
    WORD_THREAD_BYTES = 9,
    WORD_THREAD_TASK = 11,
    WORD_THREAD_LIST = 12,
    OFFSET_WORDS = 13,
};

static uint64_t member(const struct task_registry *registry, uint64_t object, int offset)
{
    return peek_word(registry->memory, object + registry->layout.object_header + offset);
}

static bool has_text(const struct task_registry *registry, uint64_t address, const char *text)
{
    char bytes[32];
    size_t size_bytes = strlen(text) + 1;

    return !process_memory_read(registry->memory, address, bytes, size_bytes) &&
           !memcmp(bytes, text, size_bytes);
}

static bool has_type(const struct task_registry *registry, uint64_t object, const char *name)
{
    uint64_t type = member(registry, object, CPYTHON_OBJECT_TYPE);

    return has_text(registry, member(registry, type, CPYTHON_TYPE_NAME), name);
}

/* Searches a dictionary from the entry `*next` on, and moves that to its end. Returns 0 if the key
 * is not there. */
static uint64_t look_up(const struct task_registry *registry, uint64_t dictionary, const char *key,
                        uint64_t *next)
{
    uint64_t keys = member(registry, dictionary, CPYTHON_DICT_KEYS);
    uint64_t count = MIN(peek_word(registry->memory, keys + CPYTHON_KEYS_COUNT), MAX_ENTRIES);
    uint64_t shift = peek_bytes(registry->memory, keys + CPYTHON_KEYS_INDEX_SHIFT, 1) & 63;
    size_t width = peek_bytes(registry->memory, keys + KEYS_KIND, 1) ? 2 : 3;
    uint64_t first = MIN(*next, count) - MIN(MIN(*next, count), ENTRIES_AGAIN);
    g_autofree uint64_t *entries = g_new(uint64_t, (count - first) * width + 1);

    if (process_memory_read(registry->memory,
                            keys + CPYTHON_KEYS_INDEX + (UINT64_C(1) << shift) + 8 * width * first,
                            entries, 8 * width * (count - first)))
        return 0;
    for (uint64_t i = 0; i < count - first; i++) {
        const uint64_t *pair = entries + width * (i + 1) - 2;

        if (pair[0] && has_text(registry, pair[0] + registry->layout.ascii_data, key))
            return pair[1];
    }
    *next = count;
    return 0;
}

/* The list has the newest first. */
static uint64_t find_main_interpreter(const struct task_registry *registry)
{
    uint64_t found = peek_word(registry->memory, registry->layout.interpreters);

    for (int i = 0; i < MAX_INTERPRETERS; i++) {
        uint64_t next = peek_word(registry->memory, found + registry->layout.interpreter_next);

        if (!next)
            break;
        found = next;
    }
    return found;
}

static uint64_t find_modules(const struct task_registry *registry, uint64_t runtime)
{
    unsigned minor = registry->layout.minor;
    uint64_t offset = minor == 11 ? MODULES_IN_3_11 : MODULES_IN_3_12;

    if (minor >= 13)
        offset =
            peek_word(registry->memory, runtime + 8ULL * (MODULES_WORD_IN_3_13 + (minor > 13)));

    uint64_t modules = peek_word(registry->memory, registry->interpreter + offset);

    return has_type(registry, modules, "dict") ? modules : 0;
}

/* The order of a WeakSet's attributes differs between releases. In each, the set of its members is
 * next to the only function, and its other set is not. */
static uint64_t find_members(const struct task_registry *registry, uint64_t weak_set)
{
    struct walk_source source = {.memory = registry->memory};
    g_autofree struct walk *walk = g_new0(struct walk, 1);
    uint64_t values[WEAK_SET_ATTRIBUTES];

    walk->source = &source;
    if (process_memory_read(registry->memory, cpython_attributes(walk, &registry->layout, weak_set),
                            values, sizeof(values)))
        return 0;
    for (size_t i = 0; i < WEAK_SET_ATTRIBUTES; i++)
        if (has_type(registry, values[i], "set") && has_type(registry, values[i ^ 1], "function"))
            return values[i];
    return 0;
}

static bool find_set(struct task_registry *registry, uint64_t module)
{
    uint64_t globals = member(registry, module, 0);
    const char *name = registry->layout.minor == 11 ? "_all_tasks" : "_scheduled_tasks";

    registry->layout.running_tasks = look_up(registry, globals, "_current_tasks", &(uint64_t){0});
    registry->set = find_members(registry, look_up(registry, globals, name, &(uint64_t){0}));
    return registry->set && registry->layout.running_tasks;
}

/* _asyncio is a library, or a part of the interpreter. */
static bool find_lists(struct task_registry *registry, const struct task_target *target)
{
    uint64_t table = runtime_symbol(&target->library, ASYNCIO_OFFSETS_SYMBOL)
                         ?: runtime_symbol(&target->file, ASYNCIO_OFFSETS_SYMBOL);
    uint64_t words[OFFSET_WORDS];

    if (process_memory_read(registry->memory, table, words, sizeof(words)) ||
        (words[WORD_TASK_BYTES] | words[WORD_THREAD_BYTES]) > UINT16_MAX ||
        MAX(words[WORD_TASK_COROUTINE], words[WORD_TASK_NODE]) >= words[WORD_TASK_BYTES] ||
        MAX(words[WORD_THREAD_TASK], words[WORD_THREAD_LIST]) >= words[WORD_THREAD_BYTES] ||
        words[WORD_INTERPRETER_LIST] >= words[WORD_INTERPRETER_BYTES])
        return false;
    registry->layout.task_coroutine = words[WORD_TASK_COROUTINE];
    registry->layout.thread_task = words[WORD_THREAD_TASK];
    registry->task_node = words[WORD_TASK_NODE];
    registry->thread_list = words[WORD_THREAD_LIST];
    registry->interpreter_list = words[WORD_INTERPRETER_LIST];
    return true;
}

int task_registry_open(const struct task_target *target, struct task_registry *out,
                       struct error *error)
{
    *out = (struct task_registry){target->file.memory};
    memcpy(&out->layout, target->plan->data, sizeof(out->layout));
    if (out->layout.minor < OLDEST_MINOR)
        return -ENOENT;
    out->interpreter = find_main_interpreter(out);

    uint64_t modules = find_modules(out, runtime_symbol(&target->file, "_PyRuntime"));
    uint64_t module = modules ? look_up(out, modules, "_asyncio", target->progress) : 0;

    if (!module)
        return -ENOENT;
    if (out->layout.minor < FIRST_MINOR_WITH_LISTS ? find_set(out, module)
                                                   : find_lists(out, target))
        return 0;
    return error_set(error, -ENOTSUP,
                     "its asyncio tasks cannot be read: this build of CPython 3.%u keeps them in "
                     "an unknown way",
                     out->layout.minor);
}
