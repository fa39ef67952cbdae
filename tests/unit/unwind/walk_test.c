/* The step function, on stacks that are laid out word by word. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "bpf/walk/native.h"
#include "unwind/host_walk.h"

enum {
    STACK = 0x7000,
    STACK_WORDS = 4096,
    LEAF = 0x1000,
    CALLER = 0x2000,
    ROOT = 0x3000
};
enum {
    FUNCTION_BYTES = 0x1000,
    SCRATCH = 1
};

struct scene {
    uint64_t stack[STACK_WORDS];
    struct unwind_rule rules[3]; /* of the leaf, the caller and the root */
    struct walk_source source;
    struct walk walk;
};

static struct unwind_rule from(uint8_t base, int32_t offset)
{
    return (struct unwind_rule){
        .kind = UNWIND_OFFSET, .cfa_register = base, .cfa_offset = offset, .ra_offset = -8};
}

static uint64_t at(uint64_t word)
{
    return STACK + 8 * word;
}

static enum walk_result find_code(void *data, uint64_t address, struct walk_code *out)
{
    if (address < LEAF || address >= ROOT + FUNCTION_BYTES)
        return WALK_INCOMPLETE;
    out->rule = ((struct scene *)data)->rules[(address - LEAF) / FUNCTION_BYTES];
    return WALK_CONTINUE;
}

static int set_up(void **state)
{
    struct scene *scene = g_new0(struct scene, 1);

    scene->rules[1] = from(WALK_SP, 8);
    scene->rules[2].kind = UNWIND_STOP;
    scene->source = (struct walk_source){STACK, (uint8_t *)scene->stack, sizeof(scene->stack),
                                         .find_code = find_code, .data = scene};
    scene->walk.source = &scene->source;
    scene->walk.registers = (struct walk_registers){.pc = LEAF, .interrupted = true};
    scene->walk.registers.r[WALK_SP] = STACK;
    *state = scene;
    return 0;
}

static int tear_down(void **state)
{
    g_free(*state);
    return 0;
}

/* Puts the return addresses into the caller and into the root at these words, and walks. */
static void assert_whole(struct scene *scene, size_t caller_word, size_t root_word)
{
    uint64_t pc = scene->walk.registers.pc;

    scene->stack[caller_word] = CALLER + 5;
    scene->stack[root_word] = ROOT + 5;
    assert_int_equal(host_walk(&scene->walk), WALK_COMPLETE);
    assert_int_equal(scene->walk.word_count, 3);
    assert_memory_equal(scene->walk.words, ((uint64_t[]){pc, CALLER + 4, ROOT + 4}), 24);
}

static void assert_stops_after(struct scene *scene, enum walk_result result, size_t frames)
{
    assert_int_equal(host_walk(&scene->walk), result);
    assert_int_equal(scene->walk.word_count, frames);
}

static void saved_registers_reach_the_callers_that_need_them(void **state)
{
    struct scene *scene = *state;

    scene->rules[0] = from(WALK_SP, 32);
    scene->rules[0].fp_offset = -16;
    scene->rules[0].bx_offset = -24;
    scene->rules[1] = from(WALK_BX, 32);
    scene->stack[1] = at(10);
    scene->stack[2] = 77;
    assert_whole(scene, 3, 13);
    assert_int_equal(scene->walk.registers.r[WALK_FP], 77);
}

static void a_register_may_be_saved_under_the_stack_pointer(void **state)
{
    struct scene *scene = *state;

    scene->rules[0] = from(WALK_SP, 8);
    scene->rules[0].fp_offset = -16;
    scene->rules[1] = from(WALK_FP, 16);
    scene->walk.registers.r[WALK_SP] = at(1);
    scene->stack[0] = at(6);
    assert_whole(scene, 1, 7);
}

static void a_plt_entry_is_deeper_after_its_push(void **state)
{
    struct scene *scene = *state;

    scene->rules[0] = from(WALK_SP, 8);
    scene->rules[0].kind = UNWIND_PLT;
    scene->rules[0].operand = 11;
    scene->walk.registers.pc = LEAF + 11;
    assert_whole(scene, 1, 2);
}

static void the_cfa_may_be_found_through_an_indexed_slot(void **state)
{
    struct scene *scene = *state;

    scene->rules[0] = from(WALK_SP, 8);
    scene->rules[0].kind = UNWIND_INDEXED;
    scene->rules[0].operand = SCRATCH;
    scene->rules[0].cfa_addend = 8;
    scene->walk.registers.r[SCRATCH] = 4;
    scene->stack[5] = at(20);
    assert_whole(scene, 20, 21);
}

static void a_return_address_in_a_register_counts_only_when_interrupted(void **state)
{
    struct scene *scene = *state;

    scene->rules[0] = from(WALK_SP, 0);
    scene->rules[0].flags = UNWIND_RA_IN_REGISTER;
    scene->rules[0].operand = SCRATCH;
    scene->rules[1] = scene->rules[0];
    scene->walk.registers.r[SCRATCH] = CALLER + 5;
    assert_stops_after(scene, WALK_INCOMPLETE, 2);
}

static void the_frame_under_a_signal_is_looked_up_exactly(void **state)
{
    struct scene *scene = *state;
    uint64_t *context = &scene->stack[SIGNAL_REGISTERS_OFFSET / 8];

    scene->rules[0].kind = UNWIND_SIGNAL;
    context[SIGNAL_WORDS - 2] = at(200);
    context[SIGNAL_WORDS - 1] = CALLER;
    scene->stack[200] = ROOT + 5;
    assert_stops_after(scene, WALK_COMPLETE, 3);
    assert_int_equal(scene->walk.words[1], CALLER);
}

static void code_without_rows_goes_by_the_frame_pointer(void **state)
{
    struct scene *scene = *state;

    scene->walk.registers.r[WALK_FP] = at(4);
    assert_whole(scene, 5, 6);
}

static void a_frame_pointer_under_the_stack_pointer_is_not_followed(void **state)
{
    struct scene *scene = *state;

    scene->walk.registers.r[WALK_SP] = at(8);
    scene->walk.registers.r[WALK_FP] = at(4);
    scene->stack[5] = ROOT + 5;
    assert_stops_after(scene, WALK_INCOMPLETE, 1);
}

static void a_return_address_outside_all_code_is_no_frame(void **state)
{
    struct scene *scene = *state;

    scene->rules[0] = from(WALK_SP, 8);
    scene->stack[0] = 0xdead0000;
    assert_stops_after(scene, WALK_INCOMPLETE, 1);
}

static void a_null_return_address_is_a_root_only_by_a_compilers_rule(void **state)
{
    struct scene *scene = *state;
    const struct walk start = scene->walk;

    scene->rules[0] = from(WALK_SP, 32);
    /* A page of nothing but zeros is one that could not be copied. */
    assert_stops_after(scene, WALK_INCOMPLETE, 1);
    scene->stack[0] = 1;
    scene->walk = start;
    assert_stops_after(scene, WALK_COMPLETE, 1);
    scene->rules[0].flags = UNWIND_INFERRED;
    scene->walk = start;
    assert_stops_after(scene, WALK_INCOMPLETE, 1);
}

static void the_end_of_the_copy_ends_the_walk(void **state)
{
    struct scene *scene = *state;

    scene->rules[0] = from(WALK_SP, 8 * STACK_WORDS + 8);
    assert_stops_after(scene, WALK_INCOMPLETE, 1);
}

static void recursion_past_the_limit_is_truncated(void **state)
{
    struct scene *scene = *state;

    scene->rules[0] = from(WALK_SP, 8);
    for (size_t i = 0; i < STACK_WORDS; i++)
        scene->stack[i] = LEAF + 5;
    assert_stops_after(scene, WALK_TRUNCATED, WALK_MAX_FRAMES);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(saved_registers_reach_the_callers_that_need_them),
        SCENE(a_register_may_be_saved_under_the_stack_pointer),
        SCENE(a_plt_entry_is_deeper_after_its_push),
        SCENE(the_cfa_may_be_found_through_an_indexed_slot),
        SCENE(a_return_address_in_a_register_counts_only_when_interrupted),
        SCENE(the_frame_under_a_signal_is_looked_up_exactly),
        SCENE(code_without_rows_goes_by_the_frame_pointer),
        SCENE(a_frame_pointer_under_the_stack_pointer_is_not_followed),
        SCENE(a_return_address_outside_all_code_is_no_frame),
        SCENE(a_null_return_address_is_a_root_only_by_a_compilers_rule),
        SCENE(the_end_of_the_copy_ends_the_walk),
        SCENE(recursion_past_the_limit_is_truncated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
