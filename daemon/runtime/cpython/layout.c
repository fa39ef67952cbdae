/* Finds the offsets of the CPython fields that we read. Up to 3.12 they are those of a 64-bit
 * release build, which are fixed for a minor version. From 3.13 the process publishes them in
 * _Py_DebugOffsets, whose own layout varies by version. */
#include "runtime/cpython/layout.h"

#include <string.h>

#include "runtime/common/peek.h"

enum {
    OLDEST_MINOR = 8,
    FIRST_SELF_DESCRIBING_MINOR = 13,
    NEWEST_MINOR = 14,
    TYPE_BASIC_SIZE = 32,
    DEBUG_WORDS = 96,
    DEBUG_FREE_THREADED = 2,
};

#define OBJECTS(ascii, wide)                                                                       \
    .object_size = 16, .bytes_data = 32, .string_state = 32, .string_kind_shift = 2,               \
    .ascii_data = (ascii), .wide_data = (wide)

#define HEAP_FRAMES(position)                                                                      \
    {                                                                                              \
        .walk = {.interpreters = 32,                                                               \
                 .interpreter_threads = 8,                                                         \
                 .thread_next = 8,                                                                 \
                 .thread_id = 176,                                                                 \
                 .thread_frame = 24,                                                               \
                 .cframe_frame = CPYTHON_NO_CFRAME,                                                \
                 .frame_previous = 24,                                                             \
                 .frame_code = 32,                                                                 \
                 .frame_position = (position),                                                     \
                 .frame_globals = 48,                                                              \
                 .entry_rule = CPYTHON_EVERY_FRAME_ENTERS},                                        \
        .code_file = 104, .code_lines = 120, .code_first_line = 40, OBJECTS(48, 72)                \
    }

static const struct {
    struct cpython_layout layout;
    uint64_t code_bytes; /* differs in a build whose objects have a longer header */
} fixed_layouts[] = {
    {HEAP_FRAMES(104), 176},
    {HEAP_FRAMES(104), 176},
    {HEAP_FRAMES(96), 176},
    {{.walk = {.interpreters = 40,
               .interpreter_threads = 16,
               .thread_next = 8,
               .thread_id = 152,
               .thread_frame = 56,
               .cframe_frame = 8,
               .frame_previous = 48,
               .frame_code = 32,
               .frame_position = 56,
               .frame_entry = 68,
               .code_instructions = 184,
               .entry_rule = CPYTHON_FLAG_MARKS_ENTRY},
      .code_file = 112,
      .code_lines = 136,
      .code_first_line = 72,
      OBJECTS(48, 72)},
     184},
    {{.walk = {.interpreters = 40,
               .interpreter_threads = 72,
               .thread_next = 8,
               .thread_id = 136,
               .thread_frame = 56,
               .cframe_frame = 0,
               .frame_previous = 8,
               .frame_code = 0,
               .frame_position = 56,
               .frame_entry = 70,
               .code_instructions = 192,
               .entry_rule = CPYTHON_SHIM_MARKS_ENTRY},
      .code_file = 112,
      .code_lines = 136,
      .code_first_line = 68,
      OBJECTS(40, 56)},
     192},
};

/* For each version from 3.13, the word of _Py_DebugOffsets at which each group of offsets starts. A
 * group's first word is the size of its struct. */
static const struct debug_groups {
    unsigned runtime, interpreter, thread, frame, code, instructions, bytes, string;
} debug_groups[] = {
    {3, 6, 19, 28, 34, 43, 64, 67},
    {3, 6, 22, 31, 39, 48, 74, 77},
};

static unsigned find_minor(const struct runtime_target *target)
{
    /* Py_Version is new in 3.11. Each of these functions is new in its version. */
    static const struct {
        const char *symbol;
        unsigned minor;
    } first_symbols[] = {{"Py_NewRef", 10}, {"PyCMethod_New", 9}, {"PyCode_NewWithPosOnlyArgs", 8}};
    uint64_t version = runtime_symbol(target, "Py_Version");

    if (version)
        return peek_bytes(target->memory, version + 2, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(first_symbols); i++) {
        if (runtime_symbol(target, first_symbols[i].symbol))
            return first_symbols[i].minor;
    }
    return 0;
}

static bool read_debug_offsets(const struct runtime_target *target, uint64_t runtime,
                               unsigned minor, struct cpython_layout *layout)
{
    const struct debug_groups *at = &debug_groups[minor - FIRST_SELF_DESCRIBING_MINOR];
    uint64_t words[DEBUG_WORDS];

    if (process_memory_read(target->memory, runtime, words, sizeof(words)) ||
        memcmp(words, "xdebugpy", sizeof(words[0])))
        return false;
    *layout = (struct cpython_layout){
        .walk = {.interpreters = words[at->runtime + 2],
                 .interpreter_next = words[at->interpreter + 2],
                 .interpreter_threads = words[at->interpreter + 3],
                 .thread_next = words[at->thread + 2],
                 .thread_frame = words[at->thread + 4],
                 .thread_id = words[at->thread + 5],
                 .cframe_frame = CPYTHON_NO_CFRAME,
                 .frame_previous = words[at->frame + 1],
                 .frame_code = words[at->frame + 2],
                 .frame_position = words[at->frame + 3],
                 .frame_entry = words[at->frame + 5],
                 .code_instructions = words[at->instructions],
                 .entry_rule = CPYTHON_SHIM_MARKS_ENTRY},
        .code_file = words[at->code + 1],
        .code_lines = words[at->code + 4],
        .code_first_line = words[at->code + 5],
        .object_size = words[at->bytes + 1],
        .bytes_data = words[at->bytes + 2],
        .string_state = words[at->string + 1],
        /* Without the GIL, 3.14 gives the interning state a byte of its own. */
        .string_kind_shift = minor >= 14 && words[DEBUG_FREE_THREADED] ? 8 : 2,
        .ascii_data = words[at->string + 3],
        .wide_data = words[at->string + 3] + 16,
    };
    return true;
}

int cpython_layout_detect(const struct runtime_target *target, struct cpython_layout *layout,
                          struct error *error)
{
    uint64_t runtime = runtime_symbol(target, "_PyRuntime");
    uint64_t code_type = runtime_symbol(target, "PyCode_Type");
    unsigned minor = find_minor(target);

    if (minor < OLDEST_MINOR || minor > NEWEST_MINOR)
        return error_set(error, -ENOTSUP,
                         "this CPython is not one of 3.%d to 3.%d, so only its native frames show",
                         OLDEST_MINOR, NEWEST_MINOR);

    bool known = false;

    if (minor >= FIRST_SELF_DESCRIBING_MINOR) {
        known = read_debug_offsets(target, runtime, minor, layout);
    } else {
        *layout = fixed_layouts[minor - OLDEST_MINOR].layout;
        known = peek_word(target->memory, code_type + TYPE_BASIC_SIZE) ==
                fixed_layouts[minor - OLDEST_MINOR].code_bytes;
    }
    if (!known)
        return error_set(error, -ENOTSUP,
                         "this build of CPython 3.%u has an unknown layout, so only its native "
                         "frames show",
                         minor);

    struct cpython_offsets *walk = &layout->walk;
    unsigned last_field = MAX(walk->frame_position, walk->frame_entry);

    layout->minor = minor;
    walk->interpreters += runtime;
    walk->code_names = layout->code_lines - offsetof(struct cpython_names, lines);
    walk->string_hash = layout->string_state - sizeof(uint64_t);
    walk->frame_bytes = last_field / 8 * 8 + 8;
    return 0;
}
