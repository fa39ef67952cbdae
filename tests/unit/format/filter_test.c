/* Filters, merges, diffs and the table of functions, seen through the text that they give. */
#include "profile/changes.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "support.h"

#define NODE_STACKS                                                                                \
    "node;*main /app/a.js:1_[j];v8::internal::Invoke;*f /app/node_modules/x/i.js:3_[j] 5\n"        \
    "node;~main /app/a.js:1_[j];v8::internal::Invoke 2\n"                                          \
    "node;~main /app/a.js:1_[j];write;vfs_write_[k] 1\n"

static void a_hidden_frames_time_goes_to_its_caller(void **state)
{
    assert_converts(NODE_STACKS, "exclude=v8,kernel",
                    "node;main /app/a.js:1_[j] 2\n"
                    "node;main /app/a.js:1_[j];f /app/node_modules/x/i.js:3_[j] 5\n"
                    "node;main /app/a.js:1_[j];write 1\n");
    assert_converts(NODE_STACKS, "exclude=c,js&include=deps",
                    "[no frames] 3\nf /app/node_modules/x/i.js:3_[j] 5\n");
    assert_converts("a;b_[i];c 1\n", "exclude=inlined", "a;c 1\n");
}

static void tiers_merge_unless_asked_apart(void **state)
{
    const char *input = "*f /a.js:1_[j] 3\n~f /a.js:1_[j] 2\n";

    assert_converts(input, "", "f /a.js:1_[j] 5\n");
    assert_converts(input, "split_tiers=1", input);
}

static void match_keeps_and_drop_removes_whole_stacks(void **state)
{
    const char *input = "a;b;c 1\na;b;read_[k] 2\na;d 4\ne 8\n";

    assert_converts(input, "match=^b$&match=e", "a;b;c 1\na;b;read_[k] 2\ne 8\n");
    assert_converts(input, "match=^a&drop=^read$", "a;b;c 1\na;d 4\n");
    assert_converts(input, "match=_\\[k\\]", "a;b;read_[k] 2\n");
}

static void a_runaway_expression_is_an_error(void **state)
{
    g_autoptr(Profile) profile = profile_of("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa! 1\n");
    g_autoptr(Selection) selection = selection_of("drop=^(a|aa)+$");
    struct error error;

    assert_null(profile_filter(profile, selection, 0, &error));
    assert_contains(error.message, "drop: ");
}

static void stacks_can_be_inverted_collapsed_and_cut_at_a_function(void **state)
{
    const char *input = "a;f;f;g 1\nb;f 2\nb;h 4\n";

    assert_converts(input, "invert=1", "f;b 2\ng;f;f;a 1\nh;b 4\n");
    assert_converts(input, "collapse=1", "a;f;g 1\nb;f 2\nb;h 4\n");
    assert_converts(input, "function=f", "f 2\nf;f;g 1\n");
    assert_converts(input, "function=f&invert=1", "f;a 1\nf;b 2\n");
}

static struct profile *java_allocations(void)
{
    struct profile *profile = profile_new();

    profile_set_kind(profile, KIND_ALLOC, false, 0);
    for (uint32_t i = 0; i < 2; i++) {
        struct frame method = {.name = "A.run",
                               .signature = i ? "(I)V" : "()V",
                               .file = "A.java",
                               .line = 10 + i,
                               .kind = FRAME_JAVA};
        frame_finish(&method);
        uint32_t stack =
            profile_push(profile, STACK_ROOT, profile_intern_name(profile, FRAME_PROCESS, "java"));
        stack = profile_push(profile, stack, profile_intern(profile, &method));
        stack = profile_push(profile, stack, profile_intern_name(profile, FRAME_TYPE, "byte[]"));
        profile_add(profile, stack, profile_weigh(profile, 1, 64));
    }
    return profile;
}

static void lines_signatures_and_the_types_place_are_the_users_choice(void **state)
{
    static const char *const cases[][2] = {
        {"", "java;A.run_[j];byte[] 128\n"},
        {"type_at=root", "java;byte[];A.run_[j] 128\n"},
        {"lines=1", "java;A.run (A.java:10)_[j];byte[] 64\njava;A.run (A.java:11)_[j];byte[] 64\n"},
        {"signatures=1", "java;A.run()V_[j];byte[] 64\njava;A.run(I)V_[j];byte[] 64\n"},
    };
    g_autoptr(Profile) profile = java_allocations();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) folded = written(profile, cases[i][0]);
        assert_string_equal(folded->str, cases[i][1]);
    }
}

static void a_stores_weights_become_whole_numbers_with_the_same_total(void **state)
{
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(Selection) selection = selection_of("");

    profile_set_kind(profile, KIND_OFFCPU, false, 0);
    for (int i = 0; i < 1000; i++) {
        g_autofree char *name = g_strdup_printf("f%d", i);
        uint32_t frame = profile_intern_name(profile, FRAME_NATIVE, name);
        profile_add(profile, profile_push(profile, STACK_ROOT, frame),
                    profile_weigh(profile, 1, 1400));
    }
    g_autoptr(Profile) filtered = profile_filter(profile, selection, 0, NULL);
    assert_int_equal(profile_total(filtered).weight, 1400);
    assert_true(profile_stack(filtered, 1)->self.weight == 1);
}

static void a_recursive_function_counts_once_in_its_total(void **state)
{
    g_autoptr(Profile) profile = profile_of("f;g;f;g 3\nf;h 1\nh 6\n");
    g_autoptr(GArray) rows = profile_functions(profile);
    const struct function_row *row = (struct function_row *)rows->data;

    assert_int_equal(rows->len, 3);
    assert_string_equal(profile_frame(profile, row[0].frame)->name, "h");
    assert_true(row[0].self.weight == 7 && row[0].total.weight == 7);
    assert_true(row[1].self.weight == 3 && row[1].total.weight == 3);
    assert_true(row[2].self.weight == 0 && row[2].total.weight == 4);
}

static void a_diff_is_scaled_by_time_and_leaves_out_noise(void **state)
{
    g_autoptr(Profile) before = profile_of("steady 2040\nslower 1000\nrare 4\n");
    g_autoptr(Profile) after = profile_of("steady 1000\nslower 900\nrare 7\n");

    before->info.to_ns = 20;
    after->info.to_ns = 10;
    assert_int_equal(profile_merge(after, before, MERGE_BASELINE, NULL), 0);
    g_auto(Changes) changes = profile_changes(after);
    assert_int_equal(changes.rows->len, 1);
    const struct function_change *change = changes_row(&changes, 0);
    assert_string_equal(profile_frame(after, change->function.frame)->name, "slower");
    assert_true(change->change == 400);
}

static void merging_converts_units_of_time_and_refuses_others(void **state)
{
    g_autoptr(Profile) sum = profile_of("a 1\n");
    g_autoptr(Profile) other = profile_of("a 2\nb 1\n");
    struct error error;

    profile_set_unit(sum, UNIT_MICROSECONDS);
    profile_set_unit(other, "milliseconds");
    assert_int_equal(profile_merge(sum, other, MERGE_SUM, &error), 0);
    g_autoptr(GString) folded = written(sum, "");
    assert_string_equal(folded->str, "a 2001\nb 1000\n");
    profile_set_unit(other, UNIT_BYTES);
    assert_int_equal(profile_merge(sum, other, MERGE_SUM, &error), -EINVAL);
}

static void quality_counts_what_is_cut_or_unnamed(void **state)
{
    g_autoptr(Profile) profile = profile_of(
        "p;[incomplete];f 1\np;[truncated];f 2\np;f;libc.so.6+0x1a20 4\np;[unknown];f 1\n");
    struct profile_quality quality = profile_quality(profile);

    assert_true(quality.incomplete == 0.125 && quality.truncated == 0.25 && quality.unnamed == 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hidden_frames_time_goes_to_its_caller),
        cmocka_unit_test(tiers_merge_unless_asked_apart),
        cmocka_unit_test(match_keeps_and_drop_removes_whole_stacks),
        cmocka_unit_test(a_runaway_expression_is_an_error),
        cmocka_unit_test(stacks_can_be_inverted_collapsed_and_cut_at_a_function),
        cmocka_unit_test(lines_signatures_and_the_types_place_are_the_users_choice),
        cmocka_unit_test(a_stores_weights_become_whole_numbers_with_the_same_total),
        cmocka_unit_test(a_recursive_function_counts_once_in_its_total),
        cmocka_unit_test(a_diff_is_scaled_by_time_and_leaves_out_noise),
        cmocka_unit_test(merging_converts_units_of_time_and_refuses_others),
        cmocka_unit_test(quality_counts_what_is_cut_or_unnamed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
