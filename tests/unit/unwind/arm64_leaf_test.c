/* Which arm64 functions count as keeping no frame. The encodings are GNU as's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "symbols/worker/arm64_leaf.h"

static bool is_leaf_with(uint32_t instruction)
{
    const uint32_t code[] = {instruction, 0xd65f03c0 /* ret */};

    return arm64_is_leaf((const uint8_t *)code, sizeof(code));
}

static void a_call_or_a_moved_stack_pointer_makes_a_frame(void **state)
{
    const uint32_t instructions[] = {
        0x94000001, /* bl .+4 */
        0xd63f0020, /* blr x1 */
        0xd10083ff, /* sub sp, sp, #32 */
        0xcb2c63ff, /* sub sp, sp, x12 */
        0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
        0xf81f0ffe, /* str x30, [sp, #-16]! */
    };

    for (size_t i = 0; i < G_N_ELEMENTS(instructions); i++)
        assert_false(is_leaf_with(instructions[i]));
}

static void what_the_vdso_does_makes_none(void **state)
{
    const uint32_t instructions[] = {
        0xd503233f, /* paciasp */
        0x8b2463e4, /* add x4, sp, x4 */
        0xd4000001, /* svc #0 */
        0xa9000c22, /* stp x2, x3, [x1] */
        0xf100041f, /* cmp x0, #1 */
    };

    for (size_t i = 0; i < G_N_ELEMENTS(instructions); i++)
        assert_true(is_leaf_with(instructions[i]));
    assert_false(arm64_is_leaf((const uint8_t *)instructions, sizeof(instructions))); /* no ret */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_or_a_moved_stack_pointer_makes_a_frame),
        cmocka_unit_test(what_the_vdso_does_makes_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
