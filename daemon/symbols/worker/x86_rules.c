/* Infers unwind rules by following the stack's depth through the code. The depth at an instruction
 * is how far the stack pointer lies under the return address. It is worked out twice: backwards
 * from each return, which needs no knowledge of where functions begin, and forwards from each
 * likely function start, which also finds the saved registers. A start whose flow contradicts the
 * first pass, or itself, gets no rules. */
#include "symbols/worker/x86_rules.h"

#include <string.h>

#include "symbols/worker/x86_frame.h"

enum {
    UNKNOWN = -1,
    BACKWARD_ROUNDS = 4,
    MAX_PADDING = 64,
    MAX_PROLOGUE = 8,
    MAX_EXIT_STUB = 4,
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
    if (x86_replaces_sp(instruction))
        return UNKNOWN;
    if (falls_through(instruction) && index + 1 < analysis->count)
        after = analysis->return_depths[index + 1];
    /* A call leaves the stack aligned. If what follows does not fit that, the call never returns.
     */
    if (instruction->effect == X86_CALL)
        return after % 16 == 8 ? after : UNKNOWN;
    if (after == UNKNOWN && instruction->target != X86_NO_TARGET)
        after = analysis->return_depths[instruction->target];
    if (after == UNKNOWN || after > X86_LOST_DEPTH || after < instruction->pushed_bytes)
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

static bool fits(const struct analysis *analysis, size_t index, struct frame_state state)
{
    const struct frame_state *known = &analysis->states[index];
    int32_t depth = analysis->return_depths[index];

    if (known->mode != MODE_UNSEEN && known->mode != MODE_ROOT && known->mode != state.mode)
        return false;
    if (state.mode == MODE_RECORD)
        return depth != 0 && !analysis->code[index].is_entry;
    if (state.mode == MODE_ALIGNED)
        return depth == UNKNOWN && !analysis->code[index].is_entry;
    if (analysis->code[index].is_entry)
        depth = 0;
    if (known->mode == MODE_DEPTH)
        depth = known->depth;
    return state.depth >= 0 && state.depth < X86_LOST_DEPTH &&
           (depth == UNKNOWN || depth == state.depth);
}

/* Returns false for a contradiction. */
static bool reach(struct analysis *analysis, size_t index, struct frame_state state)
{
    if (index >= analysis->count)
        return true;
    /* An aligned frame that does not fit was restored in an unknown way, or has switched stacks. */
    if (state.mode != MODE_ROOT && !fits(analysis, index, state))
        return state.mode == MODE_ALIGNED;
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
    struct frame_state state = x86_frame_after(analysis->states[index], instruction);

    if (instruction->effect == X86_CALL) {
        if (is_guess && state.mode == MODE_DEPTH && state.depth % 16 != 8)
            return false;
        return !call_may_return(analysis, index, state) || reach(analysis, index + 1, state);
    }
    /* What follows has no rule, but what led here is still right. */
    if (state.mode == MODE_DEPTH && state.depth == X86_LOST_DEPTH)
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
        if (analysis->code[i].effect == X86_DISPATCH && state->mode &&
            (state->depth > 0 || state->mode == MODE_ALIGNED))
            dispatch = *state;
    }
}

/* A fiber library makes a fiber's first function return to a stub that ends the process. No call
 * comes before that stub, and it is reached only through its address. */
static bool is_exit_stub(const struct analysis *analysis, size_t index)
{
    const struct x86_instruction *code = analysis->code;

    if (index == 0 || index >= analysis->count || !code[index].is_pointed_at ||
        falls_through(&code[index - 1]) || code[index].offset - code[index - 1].offset < 2)
        return false;
    for (size_t i = index; i + 1 < MIN(analysis->count, index + MAX_EXIT_STUB + 1); i++) {
        if (code[i].effect >= X86_CALL || code[i].pushed_bytes)
            return code[i].effect == X86_CALL && code[i + 1].effect == X86_TRAP;
    }
    return false;
}

static void add_row(GArray *rows, struct unwind_rule *last, struct unwind_row row)
{
    if (memcmp(&row.rule, last, sizeof(*last)) != 0)
        g_array_append_val(rows, row);
    *last = row.rule;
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
    struct unwind_rule last = {0};

    find_return_depths(&analysis);
    follow_all(&analysis);
    for (size_t i = 0; i <= analysis.count; i++) {
        uint32_t at =
            address + (i < analysis.count ? analysis.code[i].offset : (uint32_t)size_bytes);

        /* A return address is looked up at one byte less. */
        if (is_exit_stub(&analysis, i))
            add_row(rows, &last, (struct unwind_row){at - 1, {.kind = UNWIND_STOP}});
        add_row(rows, &last, (struct unwind_row){at, x86_frame_rule(&states[i])});
    }
}
