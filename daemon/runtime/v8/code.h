/* V8's generated code, found from a PC: its tier, and the functions inlined at each instruction. */
#pragma once

#include "runtime/v8/function.h"

struct v8_codes;

/* Where an instruction, or a call that was inlined, stands in the source. */
struct v8_position {
    int32_t character; /* -1 if unknown */
    int32_t inlining;  /* the index of the call that it lies in; -1 for the outermost function */
};

struct v8_inlining {
    struct v8_position call;
    struct v8_function *function; /* NULL if it could not be read */
};

struct v8_code {
    uint64_t start, end;
    enum frame_tier tier; /* TIER_NONE for what is not a JavaScript function */
    bool is_regexp;
    bool is_wasm_wrapper;
    struct v8_function *function; /* the outermost, in optimized code only */
    GArray *inlinings;            /* of struct v8_inlining */

    uint64_t object, header, positions_object;
    int64_t checked_ns;
    GArray *positions;
};

struct v8_codes *v8_codes_new(const struct v8_heap *heap, struct v8_functions *functions);
void v8_codes_free(struct v8_codes *codes);

size_t v8_codes_bytes(const struct v8_codes *codes);

/* Both return NULL for none, and otherwise code that is valid until the next call. The first looks
 * only among the code that was found before, so any value will do as its `pc`. */
const struct v8_code *v8_codes_known(struct v8_codes *codes, uint64_t pc);
const struct v8_code *v8_codes_find(struct v8_codes *codes, uint64_t pc);

/* The same, but what was found before is checked now, and not only every so often. */
const struct v8_code *v8_codes_find_afresh(struct v8_codes *codes, uint64_t pc);

struct v8_position v8_code_position(const struct v8_code *code, uint64_t pc);
