/* Follows one instruction's effect on a frame. Vector code often keeps the stack pointer somewhere,
 * aligns it, and restores it at the end, so the place where it is kept is followed too. */
#include "symbols/worker/x86_frame.h"

static const struct frame_state lost = {.mode = MODE_DEPTH, .depth = X86_LOST_DEPTH};

static int32_t deeper(int32_t depth, int32_t bytes)
{
    return CLAMP(depth + bytes, -X86_LOST_DEPTH, X86_LOST_DEPTH);
}

/* Notes where the caller's rbp and rbx are saved, and when they are restored. */
static void follow_saves(struct frame_state *state, const struct x86_instruction *instruction)
{
    if (instruction->operand != X86_FP && instruction->operand != X86_BX)
        return;

    int16_t *offset = instruction->operand == X86_FP ? &state->fp_offset : &state->bx_offset;
    const int32_t slot = instruction->displacement - state->depth - 8;
    const bool is_callers = !(state->written & 1U << instruction->operand);

    if (instruction->effect == X86_STORE && is_callers && *offset == 0 && slot < -8 &&
        slot > INT16_MIN)
        *offset = (int16_t)slot;
    else if (instruction->effect == X86_LOAD && *offset == slot)
        *offset = 0;
}

static bool is_kept_by_calls(uint8_t number)
{
    return X86_KEPT_BY_CALLS & 1U << number;
}

/* A copy in a scratch register is more likely an argument, so it does not displace another. */
static void follow_copy(struct frame_state *state, const struct x86_instruction *instruction)
{
    if (state->has_copy && is_kept_by_calls(state->copy_register) &&
        !is_kept_by_calls(instruction->operand))
        return;
    state->has_copy = true;
    state->copy_register = instruction->operand;
    state->copy_depth = deeper(state->depth, -instruction->displacement);
}

static void follow_aligned(struct frame_state *state, const struct x86_instruction *instruction)
{
    const int32_t place = deeper(state->depth, -instruction->displacement);

    if (instruction->effect == X86_STORE && state->has_copy &&
        instruction->operand == state->copy_register) {
        state->has_slot = true;
        state->slot_depth = place;
    } else if (instruction->effect == X86_LOAD && state->has_slot && state->slot_depth == place) {
        state->has_copy = true;
        state->copy_register = instruction->operand;
    } else if (instruction->effect == X86_COPY_SP && instruction->operand == X86_FP) {
        state->has_fp_depth = true;
        state->fp_depth = place;
    }
}

static struct frame_state after_new_sp(struct frame_state state,
                                       const struct x86_instruction *instruction)
{
    const bool from_register = instruction->effect == X86_SET_SP;
    const bool from_copy =
        from_register && state.has_copy && instruction->operand == state.copy_register;
    const bool from_slot = instruction->effect == X86_LOAD_SP && state.has_slot &&
                           state.slot_depth == state.depth - instruction->displacement;

    if (from_register && instruction->operand == X86_FP && state.has_fp_depth) {
        state.depth = deeper(state.fp_depth, -instruction->displacement);
        return state;
    }
    state.has_slot = state.has_fp_depth = false;
    if (from_copy || from_slot) {
        state.mode = MODE_DEPTH;
        state.depth = deeper(state.copy_depth, from_copy ? -instruction->displacement : 0);
        return state;
    }
    state.mode = MODE_ALIGNED;
    state.depth = 0;
    return state.has_copy && instruction->effect != X86_LEAVE ? state : lost;
}

static struct frame_state after_in_record(struct frame_state state,
                                          const struct x86_instruction *instruction)
{
    const bool pops = instruction->effect == X86_LOAD && instruction->pushed_bytes;

    if (instruction->effect == X86_LEAVE || (pops && instruction->operand == X86_FP))
        return (struct frame_state){.mode = MODE_DEPTH};
    if (pops && instruction->operand == X86_BX)
        state.bx_offset = 0;
    else if (instruction->operand == X86_BX)
        follow_saves(&state, instruction);
    state.written |= instruction->written;
    state.depth = x86_replaces_sp(instruction) ? X86_LOST_DEPTH
                                               : deeper(state.depth, instruction->pushed_bytes);
    return state;
}

struct frame_state x86_frame_after(struct frame_state state,
                                   const struct x86_instruction *instruction)
{
    const bool has_depth = state.mode == MODE_DEPTH;

    if (state.mode == MODE_ROOT ||
        (instruction->effect == X86_CLEAR_FP && has_depth && state.depth == 0))
        return (struct frame_state){.mode = MODE_ROOT};
    if (state.mode == MODE_RECORD)
        return after_in_record(state, instruction);
    if (x86_replaces_sp(instruction))
        return after_new_sp(state, instruction);
    state.has_copy &= !(instruction->written & 1U << state.copy_register);
    state.has_fp_depth &= !(instruction->written & 1U << X86_FP);
    if (!has_depth)
        follow_aligned(&state, instruction);
    else if (x86_sets_fp(instruction) && state.depth == 8 && state.fp_offset == -16)
        state.mode = MODE_RECORD;
    else if (instruction->effect == X86_COPY_SP)
        follow_copy(&state, instruction);
    else
        follow_saves(&state, instruction);
    state.written |= instruction->written;
    state.depth = deeper(state.depth, instruction->pushed_bytes);
    return has_depth || state.has_copy || state.has_slot ? state : lost;
}

struct unwind_rule x86_frame_rule(const struct frame_state *state)
{
    struct unwind_rule rule = {
        .kind = UNWIND_OFFSET,
        .flags = UNWIND_INFERRED,
        .cfa_register = X86_SP,
        .cfa_offset = state->depth + 8,
        .ra_offset = -8,
        .fp_offset = state->fp_offset,
        .bx_offset = state->bx_offset,
    };

    if (state->mode == MODE_UNSEEN || state->mode == MODE_ROOT)
        return (struct unwind_rule){.kind = state->mode == MODE_ROOT ? UNWIND_STOP : UNWIND_NONE};
    if (state->mode == MODE_RECORD) {
        rule.cfa_register = X86_FP;
        rule.cfa_offset = 16;
    } else if (state->mode == MODE_ALIGNED && state->has_slot) {
        rule.kind = UNWIND_DEREF;
        rule.cfa_offset = state->depth - state->slot_depth;
        rule.cfa_addend = (int16_t)(state->copy_depth + 8);
        if (rule.cfa_addend != state->copy_depth + 8)
            return (struct unwind_rule){.kind = UNWIND_NONE};
    } else if (state->mode == MODE_ALIGNED) {
        rule.cfa_register = state->copy_register;
        rule.cfa_offset = state->copy_depth + 8;
    }
    return rule;
}
