/* Names and verdicts from what the kernel says of a wait. */
#include "collect/threads/wait_targets.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "base/clock.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): an array is initialized by a bare string
#define TEXT(bytes) .text = bytes, .text_bytes = sizeof(bytes)

static void each_target_has_its_name(void **state)
{
    static const struct {
        struct wait_target target;
        const char *text;
    } cases[] = {
        {{.type = TARGET_FILE, TEXT("wal\0data"), .device = "vdb"}, "file\tvdb\t/data/wal"},
        {{.type = TARGET_FILE, .device = "vda"}, "file\tvda\t/"},
        {{.type = TARGET_FILE, TEXT("a"), .flags = TARGET_PATH_IS_CUT}, "file\t\t.../a"},
        {{.type = TARGET_FILE, .call = CALL_FILE_LOCK, TEXT("a"), .device = "vda"},
         "lock\tvda\t/a"},
        {{.type = TARGET_IPV4, .address = {10, 0, 0, 7}, .port = 80}, "socket\t\t10.0.0.7:80"},
        {{.type = TARGET_IPV6, .address = {[15] = 1}, .port = 80}, "socket\t\t[::1]:80"},
        {{.type = TARGET_IPV6, .address = {[10] = 255, 255, 10, 0, 0, 7}, .port = 80},
         "socket\t\t10.0.0.7:80"},
        {{.type = TARGET_IPV6, .address = {1}, .port = 80, .flags = TARGET_ACCEPTED},
         "socket\taccepted\t*:80"},
        {{.type = TARGET_UNIX, TEXT("/run/db")}, "socket\t\t/run/db"},
        {{.type = TARGET_UNIX, .text = "\0busy", .text_bytes = 4}, "socket\t\t@bus"},
        {{.type = TARGET_UNIX, .argument = 7}, "pipe\t\tsocket pair 7"},
        {{.type = TARGET_PIPE, .argument = 1}, "pipe\t\tstdout"},
        {{.type = TARGET_CHILD, TEXT("convert")}, "process\t\tconvert"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct named_object named;
        wait_target_name(&cases[i].target, &named);
        g_autofree char *text = wait_object_write(&named.object);
        assert_string_equal(text, cases[i].text);
    }
}

static void any_bytes_give_a_name_that_fits(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        struct wait_target target;
        struct named_object named;
        for (size_t i = 0; i < sizeof(target); i++)
            ((uint8_t *)&target)[i] = round % 2 && g_rand_boolean(random) ? 0 : g_rand_int(random);
        target.type %= TARGET_FUTEX;
        wait_target_name(&target, &named);
        assert_true(!named.object.name || strlen(named.object.name) < sizeof(named.name));
    }
}

static void a_client_is_stalled_only_if_it_has_asked(void **state)
{
    static const struct {
        struct wait_target target;
        enum wait_purpose purpose;
    } cases[] = {
        {{.call = CALL_READ, .type = TARGET_IPV4, .sent_ns = 99 * NS_PER_SECOND}, PURPOSE_STALLED},
        {{.call = CALL_READ, .type = TARGET_IPV4, .sent_ns = 60 * NS_PER_SECOND}, PURPOSE_UNKNOWN},
        {{.call = CALL_EPOLL, .type = TARGET_IPV4, .sent_ns = 99 * NS_PER_SECOND}, PURPOSE_IDLE},
        {{.call = CALL_READ,
          .type = TARGET_IPV4,
          .sent_ns = 1,
          .flags = TARGET_IS_OLDER | TARGET_UNANSWERED},
         PURPOSE_STALLED},
        {{.call = CALL_READ,
          .type = TARGET_IPV4,
          .sent_ns = 99 * NS_PER_SECOND,
          .flags = TARGET_ACCEPTED},
         PURPOSE_UNKNOWN},
        {{.call = CALL_WRITE, .type = TARGET_IPV4, .flags = TARGET_ACCEPTED}, PURPOSE_STALLED},
        {{.call = CALL_POLL, .type = TARGET_UNIX, TEXT("/run/db")}, PURPOSE_STALLED},
        {{.call = CALL_POLL, .type = TARGET_UNIX, TEXT("/run/bus"), .flags = TARGET_AMONG_OTHERS},
         PURPOSE_UNKNOWN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct wait_record record = {.sample.header.type = RECORD_WAIT,
                                     .sample.wait.start_ns = 100 * NS_PER_SECOND,
                                     .sample.wait.woken_ns = 101 * NS_PER_SECOND,
                                     .target = cases[i].target};
        assert_int_equal(wait_target_purpose(&record), cases[i].purpose);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_target_has_its_name),
        cmocka_unit_test(any_bytes_give_a_name_that_fits),
        cmocka_unit_test(a_client_is_stalled_only_if_it_has_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
