/* What is known of a function's frame before one of its x86-64 instructions, and the unwind rule
 * that follows from it. A depth is how far an address lies under the return address. */
#pragma once

#include "bpf/walk/rows.h"
#include "symbols/worker/x86_decode.h"

enum {
    X86_LOST_DEPTH = 1 << 28
};

enum frame_mode {
    MODE_UNSEEN,
    MODE_DEPTH,   /* the CFA follows from the depth */
    MODE_RECORD,  /* rbp points at a frame record, and the depth no longer matters */
    MODE_ALIGNED, /* rsp was realigned, and its old value is in a register or on the stack */
    MODE_ROOT,    /* rbp was cleared unsaved, which is how the ABI marks the outermost frame */
};

/* In MODE_ALIGNED, `depth`, `slot_depth` and `fp_depth` count from where rsp was aligned to. */
struct frame_state {
    int32_t depth;      /* of rsp */
    int32_t copy_depth; /* of the earlier rsp that `copy_register` or the slot holds */
    int32_t slot_depth;
    int32_t fp_depth;
    int16_t fp_offset;
    int16_t bx_offset;
    uint16_t written; /* the registers that no longer have the caller's value */
    uint8_t mode;     /* enum frame_mode */
    uint8_t copy_register;
    bool has_copy, has_slot, has_fp_depth;
};

/* A frame that can no longer be followed has MODE_DEPTH and X86_LOST_DEPTH. */
struct frame_state x86_frame_after(struct frame_state state,
                                   const struct x86_instruction *instruction);

struct unwind_rule x86_frame_rule(const struct frame_state *state);
