/* The table is a series of groups, each a struct's size and then offsets of its fields. Every
 * release has added members and groups, and the table does not say where. So each group is found
 * by the relations that its offsets must have, which also checks a release that we have not met. */
#include "runtime/cpython/debug_offsets.h"

#include <string.h>

enum {
    WORD_VERSION = 1,
    WORD_FREE_THREADED = 2,
    WORD_RUNTIME = 3,
    WORD_INTERPRETER = 6,
    GROUP_MAX_WORDS = 16,
    STRUCT_MAX_BYTES = 4096,
    FRAME_MAX_BYTES = 208, /* what the walker's buffer has room for */
};

/* size, prev, next, interp, current_frame, and later thread_id and native_thread_id. */
static bool take_thread(const uint64_t *group, struct cpython_layout *out)
{
    if (group[0] > STRUCT_MAX_BYTES || group[1] != 0 || group[2] != CPYTHON_THREAD_NEXT ||
        group[3] != CPYTHON_THREAD_INTERPRETER || group[4] >= group[0])
        return false;
    out->thread_frame = group[4];
    /* Any members between them follow current_frame in the struct too. */
    for (size_t i = 5; i + 1 < GROUP_MAX_WORDS; i++) {
        if (group[i] != group[i - 1] + 8) {
            out->thread_id = group[i];
            return group[i + 1] == group[i] + 8 && group[i] < group[0];
        }
    }
    return false;
}

/* size, previous, executable, instr_ptr, localsplus, owner; from 3.14, stackpointer, tlbc_index. */
static bool take_frame(const uint64_t *group, struct cpython_layout *out)
{
    if (group[0] > FRAME_MAX_BYTES || group[0] != group[4] + 8 || group[5] >= group[4] ||
        group[3] >= group[5] || group[1] >= group[3] || group[2] >= group[3] ||
        group[1] == group[2] || (group[1] | group[2] | group[3]) % 8)
        return false;
    out->frame_previous = group[1];
    out->frame_code = group[2];
    out->frame_position = group[3];
    out->frame_entry = group[5];
    out->frame_copy = group[7] < group[5] ? group[7] : 0;
    return true;
}

/* size, filename, name, qualname, linetable, firstlineno, three more, co_code_adaptive; from 3.14,
 * co_tlbc. */
static bool take_code(const uint64_t *group, struct cpython_layout *out)
{
    if (group[0] > STRUCT_MAX_BYTES || group[0] != group[9] + 8 || group[2] != group[1] + 8 ||
        group[3] != group[1] + 16 || group[4] != group[1] + 24 || group[5] >= group[1] ||
        group[4] >= group[9])
        return false;
    out->code_file = group[1];
    out->code_lines = group[4];
    out->code_first_line = group[5];
    out->code_bytes = group[9];
    out->code_copies = group[10];
    return true;
}

/* For bytes: size, ob_size, ob_sval. Then for a string: size, state, length, asciiobject_size. */
static bool take_strings(const uint64_t *group, struct cpython_layout *out)
{
    uint64_t header = group[1];

    if (!header || header > STRUCT_MAX_BYTES || group[2] != header + CPYTHON_BYTES_DATA ||
        group[4] != header + CPYTHON_STRING_STATE || group[5] != header + CPYTHON_LENGTH ||
        group[6] != group[4] + 8)
        return false;
    out->object_header = header;
    out->ascii_data = group[6];
    out->wide_data = group[6] + 16;
    return true;
}

bool cpython_debug_offsets_parse(const uint64_t words[CPYTHON_DEBUG_WORDS],
                                 struct cpython_layout *out)
{
    static bool (*const groups[])(const uint64_t *group, struct cpython_layout *out) = {
        take_thread, take_frame, take_code, take_strings};
    const uint64_t *runtime = &words[WORD_RUNTIME];
    const uint64_t *interpreter = &words[WORD_INTERPRETER];
    size_t found = 0;

    if (memcmp(words, "xdebugpy", sizeof(words[0])) || runtime[2] >= runtime[0] ||
        interpreter[0] > UINT32_MAX || interpreter[2] >= interpreter[0] ||
        interpreter[3] >= interpreter[0])
        return false;
    *out = (struct cpython_layout){
        .minor = words[WORD_VERSION] >> 16 & UINT8_MAX,
        .interpreters = runtime[2],
        .interpreter_next = interpreter[2],
        .interpreter_threads = interpreter[3],
        .entry_rule = CPYTHON_SHIM_MARKS_ENTRY,
        .cframe_frame = CPYTHON_NO_CFRAME,
        .string_kind_shift = 2,
    };
    for (size_t at = WORD_INTERPRETER;
         at + GROUP_MAX_WORDS <= CPYTHON_DEBUG_WORDS && found < sizeof(groups) / sizeof(groups[0]);
         at++)
        found += groups[found](&words[at], out);
    /* Without the GIL, 3.14 gives a string's interning state a byte of its own, and each thread a
     * copy of the bytecode. */
    if (words[WORD_FREE_THREADED] && out->minor >= 14)
        out->string_kind_shift = 8;
    else
        out->frame_copy = out->code_copies = 0;
    return found == sizeof(groups) / sizeof(groups[0]);
}
