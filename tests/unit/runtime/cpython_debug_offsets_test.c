/* _Py_DebugOffsets of releases that do not exist yet: members and groups in new places. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "runtime/cpython/debug_offsets.h"

enum {
    WORD_OF_QUALIFIED_NAME = 42
};

static void fill(uint64_t words[CPYTHON_DEBUG_WORDS])
{
    /* clang-format off */
    static const uint64_t future[CPYTHON_DEBUG_WORDS] = {
        0, 0x031400f0, 0,
        400000, 912, 944,                              /* the runtime */
        230000, 7272, 7280, 7400, 7352, 16,            /* an interpreter */
        900, 0, 8, 16, 80, 88, 96, 192, 200, 256, 32,  /* a thread */
        48, 8, 16, 24, 32, 40,                         /* a new group */
        96, 8, 0, 64, 88, 82, 72, 0, 80, 12,           /* a frame */
        224, 120, 128, 136, 144, 72, 52, 96, 104, 216, 0, /* code */
        16, 8, 32, 16, 24,                             /* an object and an integer */
        40, 16, 32, 64, 32, 16, 40,                    /* bytes and a string */
    };
    /* clang-format on */

    memcpy(words, future, sizeof(future));
    memcpy(words, "xdebugpy", sizeof(words[0]));
}

static void groups_are_found_wherever_they_have_moved(void **state)
{
    uint64_t words[CPYTHON_DEBUG_WORDS];
    struct cpython_layout layout;

    fill(words);
    assert_true(cpython_debug_offsets_parse(words, &layout));
    assert_int_equal(layout.minor, 20);
    assert_true(layout.interpreters == 944 && layout.interpreter_threads == 7400);
    assert_true(layout.thread_frame == 80 && layout.thread_id == 192);
    assert_true(layout.frame_position == 64 && layout.frame_entry == 82);
    assert_true(layout.code_file == 120 && layout.code_lines == 144 && layout.code_bytes == 216);
    assert_true(layout.object_header == 16 && layout.ascii_data == 40);
}

static void a_layout_that_the_walker_would_misread_is_refused(void **state)
{
    uint64_t words[CPYTHON_DEBUG_WORDS];
    struct cpython_layout layout;

    fill(words);
    words[WORD_OF_QUALIFIED_NAME] = 160;
    assert_false(cpython_debug_offsets_parse(words, &layout));
    fill(words);
    words[0] = 0;
    assert_false(cpython_debug_offsets_parse(words, &layout));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_are_found_wherever_they_have_moved),
        cmocka_unit_test(a_layout_that_the_walker_would_misread_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
