/* Infers unwind rules by following the stack's depth through the code. The depth at an instruction
 * is how far the stack pointer lies under the return address. It is worked out twice: backwards
 * from each return, which needs no knowledge of where functions begin, and forwards from each
 * likely function start, which also finds the saved registers. A start whose flow contradicts the
 * first pass, or itself, gets no rules. */
#include "symbols/worker/x86_rules.h"

#include <string.h>

#include "symbols/worker/x86_decode.h"

enum {
    UNKNOWN = -1,
    BACKWARD_ROUNDS = 4,
    MAX_PADDING = 64,
    MAX_PROLOGUE = 8,
    MAX_DEPTH = 1 << 28,
    RBP = 6,
    RSP = 7
};

enum frame_mode {
    MODE_UNSEEN,
    MODE_DEPTH,  /* the CFA follows from the depth */
    MODE_RECORD, /* rbp points at a frame record, and the depth no longer matters */
    MODE_ROOT,   /* rbp was cleared unsaved, which is how the ABI marks the outermost frame */
};

struct frame_state {
    int32_t depth;
    int16_t fp_offset;
    int16_t bx_offset;
    uint8_t mode; /* enum frame_mode */
};

struct analysis {
    const struct x86_instruction *code;
    size_t count;
    int32_t *return_depths;     /* the first pass's, or UNKNOWN */
    struct frame_state *states; /* before each instruction */
    GArray *reached;            /* indexes, in the flow that is being followed */
    size_t budget;              /* of steps, since a flow that fails may be tried again */
};

static bool falls_through(const struct x86_instruction *instruction)
{
    return instruction->effect < X86_JUMP;
}

static int32_t depth_from_successors(const struct analysis *analysis, size_t index)
{
    const struct x86_instruction *instruction = &analysis->code[index];
    int32_t after = UNKNOWN;

    if (instruction->effect == X86_RETURN)
        return 0;
    if (instruction->effect == X86_LEAVE || instruction->effect == X86_LOSE_SP)
        return UNKNOWN;
    if (falls_through(instruction) && index + 1 < analysis->count)
        after = analysis->return_depths[index + 1];
    /* A call leaves the stack aligned. If what follows does not fit that, the call never returns.
     */
    if (instruction->effect == X86_CALL)
        return after % 16 == 8 ? after : UNKNOWN;
    if (after == UNKNOWN && instruction->target != X86_NO_TARGET)
        after = analysis->return_depths[instruction->target];
    if (after == UNKNOWN || after > MAX_DEPTH || after < instruction->pushed_bytes)
        return UNKNOWN;
    return after - instruction->pushed_bytes;
}

static void find_return_depths(struct analysis *analysis)
{
    memset(analysis->return_depths, 0xff, analysis->count * sizeof(int32_t));
    for (int round = 0; round < BACKWARD_ROUNDS; round++) {
        for (size_t i = analysis->count; i-- > 0;) {
            if (analysis->return_depths[i] == UNKNOWN)
                analysis->return_depths[i] = depth_from_successors(analysis, i);
        }
    }
}

static void note_save(int16_t *offset, int32_t depth)
{
    if (*offset == 0 && depth < INT16_MAX / 2)
        *offset = (int16_t)(-8 - depth);
}

static struct frame_state state_after(struct frame_state state,
                                      const struct x86_instruction *instruction)
{
    enum x86_effect effect = instruction->effect;
    int32_t slot = -8 - state.depth;

    state.depth = CLAMP(state.depth + instruction->pushed_bytes, -MAX_DEPTH, MAX_DEPTH);
    if (state.mode == MODE_ROOT || (effect == X86_CLEAR_FP && state.depth == 0))
        return (struct frame_state){.mode = MODE_ROOT};
    if (state.mode == MODE_RECORD && (effect == X86_LEAVE || effect == X86_POP_FP))
        return (struct frame_state){.mode = MODE_DEPTH};
    if (effect == X86_LOSE_SP || effect == X86_LEAVE)
        state.depth = MAX_DEPTH;
    else if (effect == X86_SET_FP && state.depth == 8 && state.fp_offset == -16)
        state.mode = MODE_RECORD;
    else if (effect == X86_PUSH_FP || effect == X86_PUSH_BX)
        note_save(effect == X86_PUSH_FP ? &state.fp_offset : &state.bx_offset, state.depth);
    else if (effect == X86_POP_FP && state.fp_offset == slot)
        state.fp_offset = 0;
    else if (effect == X86_POP_BX && (state.bx_offset == slot || state.mode == MODE_RECORD))
        state.bx_offset = 0;
    return state;
}

static bool fits(const struct analysis *analysis, size_t index, struct frame_state state)
{
    const struct frame_state *known = &analysis->states[index];
    int32_t depth = analysis->return_depths[index];

    if (known->mode != MODE_UNSEEN && known->mode != MODE_ROOT && known->mode != state.mode)
        return false;
    if (state.mode == MODE_RECORD)
        return depth != 0 && !analysis->code[index].is_entry;
    if (analysis->code[index].is_entry)
        depth = 0;
    if (known->mode == MODE_DEPTH)
        depth = known->depth;
    return state.depth >= 0 && state.depth < MAX_DEPTH &&
           (depth == UNKNOWN || depth == state.depth);
}

/* Returns false for a contradiction. */
static bool reach(struct analysis *analysis, size_t index, struct frame_state state)
{
    if (index >= analysis->count)
        return true;
    if (state.mode != MODE_ROOT && !fits(analysis, index, state))
        return false;
    if (analysis->states[index].mode == MODE_UNSEEN) {
        analysis->states[index] = state;
        g_array_append_val(analysis->reached, index);
    }
    return true;
}

static bool call_may_return(const struct analysis *analysis, size_t index, struct frame_state state)
{
    size_t next = index + 1;

    while (next + 1 < MIN(analysis->count, index + MAX_PADDING) &&
           analysis->code[next].effect == X86_PADDING)
        next++;
    if (next >= analysis->count || state.mode == MODE_ROOT)
        return false;

    /* Padding, and then a push or a jump by register that no return accounts for, is the start of
     * another function. */
    const struct x86_instruction *first = &analysis->code[next];
    bool is_prologue = next > index + 1 &&
                       (first->pushed_bytes > 0 || first->effect == X86_DISPATCH) &&
                       analysis->return_depths[next] == UNKNOWN;

    return !is_prologue && fits(analysis, next, state);
}

static bool follow_one(struct analysis *analysis, size_t index, bool is_guess)
{
    const struct x86_instruction *instruction = &analysis->code[index];
    struct frame_state state = state_after(analysis->states[index], instruction);

    if (instruction->effect == X86_CALL) {
        if (is_guess && state.mode == MODE_DEPTH && state.depth % 16 != 8)
            return false;
        return !call_may_return(analysis, index, state) || reach(analysis, index + 1, state);
    }
    /* What follows has no rule, but what led here is still right. */
    if (state.mode == MODE_DEPTH && state.depth == MAX_DEPTH)
        return true;
    if (instruction->target != X86_NO_TARGET && !reach(analysis, instruction->target, state))
        return false;
    return !falls_through(instruction) || reach(analysis, index + 1, state);
}

/* Gives a state to every instruction that `start` leads to. On a contradiction, it undoes them
 * all. */
static bool follow(struct analysis *analysis, size_t start, struct frame_state state)
{
    bool is_guess = !analysis->code[start].is_entry && analysis->return_depths[start] == UNKNOWN;
    GArray *reached = g_array_set_size(analysis->reached, 0);
    bool sound = reach(analysis, start, state);

    for (guint i = 0; sound && i < reached->len; i++) {
        sound = analysis->budget > 0 &&
                follow_one(analysis, g_array_index(reached, size_t, i), is_guess);
        analysis->budget -= analysis->budget > 0;
    }
    for (guint i = 0; !sound && i < reached->len; i++)
        analysis->states[g_array_index(reached, size_t, i)].mode = MODE_UNSEEN;
    return sound;
}

/* Whether nothing is known to lead to the instruction. */
static bool is_unreached(const struct analysis *analysis, size_t index)
{
    const struct x86_instruction *code = analysis->code;
    size_t before = index;

    if (analysis->states[index].mode != MODE_UNSEEN || code[index].effect == X86_PADDING ||
        code[index].effect == X86_TRAP)
        return false;
    while (before > 0 && code[before - 1].effect == X86_PADDING)
        before--;
    return before == 0 || !falls_through(&code[before - 1]) ||
           (code[before - 1].effect == X86_CALL && analysis->states[before - 1].mode);
}

static bool has_prologue(const struct analysis *analysis, size_t index)
{
    for (size_t i = index; i < MIN(analysis->count, index + MAX_PROLOGUE); i++) {
        if (analysis->code[i].pushed_bytes || analysis->code[i].effect >= X86_CALL)
            return analysis->code[i].pushed_bytes > 0;
    }
    return false;
}

static void follow_all(struct analysis *analysis)
{
    const struct frame_state at_entry = {.mode = MODE_DEPTH};
    struct frame_state dispatch = {0};

    for (size_t i = 0; i < analysis->count; i++) {
        if (analysis->code[i].is_entry ||
            (is_unreached(analysis, i) && analysis->return_depths[i] == 0))
            follow(analysis, i, at_entry);
    }
    /* What is left are the cases of a switch, and functions that never return. */
    for (size_t i = 0; i < analysis->count; i++) {
        const struct frame_state *state = &analysis->states[i];

        if (is_unreached(analysis, i)) {
            bool began = has_prologue(analysis, i) && follow(analysis, i, at_entry);

            if (!began && !(dispatch.mode && follow(analysis, i, dispatch)))
                follow(analysis, i, at_entry);
        }
        if (analysis->code[i].is_entry)
            dispatch.mode = MODE_UNSEEN;
        if (analysis->code[i].effect == X86_DISPATCH && state->mode && state->depth > 0)
            dispatch = *state;
    }
}

static struct unwind_rule rule_of(const struct frame_state *state)
{
    if (state->mode == MODE_UNSEEN || state->mode == MODE_ROOT)
        return (struct unwind_rule){.kind = state->mode == MODE_ROOT ? UNWIND_STOP : UNWIND_NONE};
    return (struct unwind_rule){
        .kind = UNWIND_OFFSET,
        .flags = UNWIND_INFERRED,
        .cfa_register = state->mode == MODE_RECORD ? RBP : RSP,
        .cfa_offset = state->mode == MODE_RECORD ? 16 : state->depth + 8,
        .ra_offset = -8,
        .fp_offset = state->fp_offset,
        .bx_offset = state->bx_offset,
    };
}

void x86_infer_rules(const uint8_t *code, size_t size_bytes, uint32_t address, GArray *rows)
{
    g_autoptr(GArray) instructions = x86_decode(code, size_bytes);
    g_autoptr(GArray) reached = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autofree int32_t *return_depths = g_new(int32_t, instructions->len + 1);
    g_autofree struct frame_state *states = g_new0(struct frame_state, instructions->len + 1);
    struct analysis analysis = {
        .code = (const struct x86_instruction *)(void *)instructions->data,
        .count = instructions->len,
        .return_depths = return_depths,
        .states = states,
        .reached = reached,
        .budget = (size_t)instructions->len * 16,
    };
    struct unwind_row row = {0};

    find_return_depths(&analysis);
    follow_all(&analysis);
    for (size_t i = 0; i <= analysis.count; i++) {
        struct unwind_rule rule = rule_of(&states[i]);

        if (memcmp(&rule, &row.rule, sizeof(rule)) == 0)
            continue;
        row.address =
            address + (i < analysis.count ? analysis.code[i].offset : (uint32_t)size_bytes);
        row.rule = rule;
        g_array_append_val(rows, row);
    }
}
