/* The cache of recent stacks: what it returns, and when it must not. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "collect/stacks/repeats.h"

#define KEY 12345

static const struct frame native = {.name = "main", .module = "app", .kind = FRAME_NATIVE};
static const struct frame script = {.name = "handle", .module = "", .kind = FRAME_PYTHON};
static const struct frame unread = {.module = "", .kind = FRAME_PYTHON, .flags = FRAME_UNNAMED};

static void add(struct repeats *repeats, uint64_t key, const struct frame *leaf)
{
    const struct frame *frames[] = {&native, leaf};

    repeats_add(
        repeats, key,
        &(struct resolved_stack){.frames = frames, .frame_count = 2, .quality = STACK_TRUNCATED});
}

static const struct frame *leaf_at(const struct repeats *repeats, uint64_t key, uint64_t seconds)
{
    struct resolved_stack stack = {.time_ns = seconds * NS_PER_SECOND};

    if (!repeats_find(repeats, key, &stack))
        return NULL;
    assert_int_equal(stack.frame_count, 2);
    assert_int_equal(stack.quality, STACK_TRUNCATED);
    return stack.frames[1];
}

static void names_are_kept_for_as_long_as_they_can_be_trusted(void **state)
{
    struct repeats *repeats = repeats_new();

    add(repeats, KEY, &native);
    add(repeats, KEY + 1, &script);
    add(repeats, KEY + 2, &unread);
    assert_ptr_equal(leaf_at(repeats, KEY, 19), &native);
    assert_null(leaf_at(repeats, KEY, 20));
    assert_ptr_equal(leaf_at(repeats, KEY + 1, 1), &script);
    assert_null(leaf_at(repeats, KEY + 1, 2));
    assert_null(leaf_at(repeats, KEY + 2, 0));
    assert_null(leaf_at(repeats, KEY + (UINT64_C(1) << 40), 0));
    repeats_forget(repeats);
    assert_null(leaf_at(repeats, KEY, 0));
    repeats_free(repeats);
}

static void a_full_cache_never_lends_one_stack_the_frames_of_another(void **state)
{
    struct repeats *repeats = repeats_new();

    add(repeats, 1, &script);
    for (int i = 0; i < 200000; i++) {
        add(repeats, 2, &native);
        assert_ptr_not_equal(leaf_at(repeats, 1, 0), &native);
    }
    assert_null(leaf_at(repeats, 1, 0));
    assert_ptr_equal(leaf_at(repeats, 2, 0), &native);
    repeats_free(repeats);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_kept_for_as_long_as_they_can_be_trusted),
        cmocka_unit_test(a_full_cache_never_lends_one_stack_the_frames_of_another),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
