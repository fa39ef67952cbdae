/* Events alone tell which file lay at an address of a process at any recent time. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "process/history.h"

enum {
    PARENT = 10,
    CHILD = 11,
    PAGE = 0x1000
};

static void apply(struct history *history, struct process_event event, const char *text)
{
    g_autofree struct process_event *whole = g_malloc(sizeof(event) + strlen(text) + 1);

    *whole = event;
    whole->tid = event.pid;
    whole->mapping.path = whole->text;
    g_stpcpy(whole->text, text);
    history_apply(history, whole);
}

static void map(struct history *history, uint32_t pid, uint64_t time_ns, uint64_t start,
                uint64_t end, uint64_t inode, const char *path)
{
    apply(history,
          (struct process_event){PROCESS_MAPPED, time_ns, pid,
                                 .mapping = {start, end, .inode = inode}},
          path);
}

static const char *path_at(struct history *history, pid_t pid, uint64_t time_ns, uint64_t address)
{
    const struct mapping *found = image_find(history_find(history, pid, time_ns), address, time_ns);

    if (!found)
        return "nothing";
    return found->file ? found->file->path : "anonymous";
}

static void a_child_keeps_its_parents_code_until_it_execs(void **state)
{
    struct history *history = history_new(NULL, NULL);

    apply(history, (struct process_event){PROCESS_EXECED, 1, PARENT}, "sh");
    map(history, PARENT, 2, PAGE, 0x2000, 1, "/bin/sh (deleted)");
    apply(history, (struct process_event){PROCESS_FORKED, 3, CHILD, .parent_pid = PARENT}, "");
    map(history, PARENT, 4, 0x5000, 0x6000, 2, "/lib/late.so");
    apply(history, (struct process_event){PROCESS_EXECED, 6, CHILD}, "cc");
    map(history, CHILD, 7, PAGE, 0x2000, 3, "/bin/cc");

    assert_string_equal(path_at(history, CHILD, 5, PAGE), "/bin/sh");
    assert_string_equal(path_at(history, CHILD, 5, 0x5000), "nothing");
    assert_string_equal(path_at(history, CHILD, 8, PAGE), "/bin/cc");
    assert_string_equal(history_find(history, CHILD, 5)->name, "sh");
    assert_int_equal(history_find(history, CHILD, 5)->ended_ns, 6);
    assert_string_equal(history_find(history, CHILD, 8)->exe, "/bin/cc");
    assert_int_equal(history_find(history, CHILD, 8)->ancestors[0], PARENT);

    history_forget(history, 100);
    history_forget(history, 100);
    assert_int_equal(history_size(history), 0);
    history_free(history);
}

static void a_pid_that_is_used_again_inherits_nothing(void **state)
{
    struct history *history = history_new(NULL, NULL);

    map(history, CHILD, 1, PAGE, 0x2000, 1, "/bin/first");
    apply(history, (struct process_event){PROCESS_THREAD_EXITED, 2, CHILD}, "");
    apply(history, (struct process_event){PROCESS_FORKED, 9, CHILD, .parent_pid = PARENT}, "");
    assert_string_equal(path_at(history, CHILD, 3, PAGE), "/bin/first");
    assert_int_equal(history_find(history, CHILD, 3)->ended_ns, 2);
    assert_string_equal(path_at(history, CHILD, 10, PAGE), "nothing");
    history_free(history);
}

static void overlapping_mappings_agree_with_a_table_of_pages(void **state)
{
    enum {
        PAGES = 24,
        STEPS = 120
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    struct history *history = history_new(NULL, NULL);
    int owners[STEPS + 1][PAGES] = {0};
    char path[16];

    for (int step = 1; step <= STEPS; step++) {
        uint64_t start = g_rand_int_range(random, 0, PAGES);
        uint64_t end = start + g_rand_int_range(random, 1, 7);

        for (uint64_t page = 0; page < PAGES; page++)
            owners[step][page] = page >= start && page < end ? step : owners[step - 1][page];
        g_snprintf(path, sizeof(path), "/%d", step);
        map(history, PARENT, step, start * PAGE, end * PAGE, step, path);
    }
    for (int step = 1; step <= STEPS; step++) {
        for (uint64_t page = 0; page < PAGES; page++) {
            g_snprintf(path, sizeof(path), "/%d", owners[step][page]);
            assert_string_equal(path_at(history, PARENT, step, page * PAGE),
                                owners[step][page] ? path : "nothing");
        }
    }
    history_free(history);
}

static void a_jit_that_reprotects_its_code_has_not_replaced_it(void **state)
{
    struct history *history = history_new(NULL, NULL);

    map(history, PARENT, 1, PAGE, 0x3000, 0, "//anon");
    map(history, PARENT, 5, 0x2000, 0x4000, 0, "//anon");
    assert_string_equal(path_at(history, PARENT, 2, 0x2000), "anonymous");
    assert_false(image_find(history_find(history, PARENT, 6), 0x2000, 6)->replaces);
    history_free(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_keeps_its_parents_code_until_it_execs),
        cmocka_unit_test(a_pid_that_is_used_again_inherits_nothing),
        cmocka_unit_test(overlapping_mappings_agree_with_a_table_of_pages),
        cmocka_unit_test(a_jit_that_reprotects_its_code_has_not_replaced_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
