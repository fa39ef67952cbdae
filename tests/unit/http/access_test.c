/* Who gets in, and token files as people save them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib/gstdio.h>

#include "http/access.h"

#define FULL "full-0123456789abcdef"
#define READ "read-0123456789abcdef"

static const struct access_policy policy = {
    .tokens = {FULL, READ},
    .loopback = true,
    .allow_hosts = (char *[]){"proxy.example", NULL},
};

static void only_a_whole_token_or_its_cookie_gives_access(void **state)
{
    g_autofree char *full_cookie = access_cookie_value(FULL);
    g_autofree char *read_cookie = access_cookie_value(READ);
    const struct {
        const char *authorization;
        const char *cookie;
        enum access_level level;
    } cases[] = {
        {"Bearer " FULL, NULL, ACCESS_FULL},
        {"bearer  " READ " ", NULL, ACCESS_READ},
        {NULL, full_cookie, ACCESS_FULL},
        {"Basic cHJveHk=", read_cookie, ACCESS_READ},
        {NULL, NULL, ACCESS_NONE},
        {"Bearer ", NULL, ACCESS_NONE},
        {"Bearer full-0123456789abcde", NULL, ACCESS_NONE},
        {"Bearer " FULL "0", full_cookie, ACCESS_NONE},
        {FULL, NULL, ACCESS_NONE},
        {NULL, "", ACCESS_NONE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct access_request request = {.authorization = cases[i].authorization,
                                         .cookie = cases[i].cookie};
        assert_int_equal(access_of_request(&policy, &request), cases[i].level);
    }
}

static void a_token_that_is_not_set_matches_nothing(void **state)
{
    struct access_policy one_token = {.tokens.full = FULL};
    assert_int_equal(access_of_token(&one_token, ""), ACCESS_NONE);
    assert_int_equal(access_of_request(&one_token, &(struct access_request){.cookie = ""}),
                     ACCESS_NONE);
}

static void a_shared_token_reads_until_it_expires_or_a_token_is_replaced(void **state)
{
    int64_t now_s = g_get_real_time() / G_USEC_PER_SEC;
    g_autofree char *token = access_share_token(&policy, now_s + 3600);
    g_autofree char *expired = access_share_token(&policy, now_s - 1);
    g_autofree char *prolonged = g_strconcat("9", token, NULL);
    const struct access_policy replaced[] = {{{FULL "2", READ}}, {{FULL, READ "2"}}};

    assert_int_equal(access_of_token(&policy, token), ACCESS_READ);
    assert_int_equal(access_of_request(&policy, &(struct access_request){.cookie = token}),
                     ACCESS_READ);
    assert_int_equal(access_of_token(&policy, expired), ACCESS_NONE);
    assert_int_equal(access_of_token(&policy, prolonged), ACCESS_NONE);
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        assert_int_equal(access_of_token(&replaced[i], token), ACCESS_NONE);
}

static void other_sites_are_refused_by_host_and_origin(void **state)
{
    static const struct {
        const char *host;
        const char *origin;
        int result;
    } cases[] = {
        {"127.0.0.1:7420", NULL, 0},
        {"[::1]:7420", "http://[::1]:7420", 0},
        {"LOCALHOST:9", "http://localhost:9", 0},
        {"proxy.example:8443", "https://proxy.example:8443", 0},
        {"127.0.0.1:7420", "https://proxy.example", 0},
        {"127.0.0.1:7420", "https://proxy.example:444", -EACCES},
        {"127.0.0.1:7420", "http://127.0.0.1:8000", -EACCES},
        {"127.0.0.1:7420", "null", -EACCES},
        {"other.example", NULL, -EACCES},
        {"localhost.other.example", NULL, -EACCES},
        {"127.0.0.1.other.example", NULL, -EACCES},
        {"other.example@localhost", NULL, -EACCES},
        {"", NULL, -EACCES},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct access_request request = {cases[i].host, cases[i].origin};
        assert_int_equal(access_check_site(&policy, &request, NULL), cases[i].result);
    }
    struct access_policy exposed = {.loopback = false};
    assert_int_equal(access_check_site(&exposed, &(struct access_request){"db1.example"}, NULL), 0);
}

static void token_files_are_made_once_and_read_however_they_were_saved(void **state)
{
    g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(directory, "token", NULL);
    g_autofree char *read_path = g_strconcat(path, ".read", NULL);
    struct tokens first;
    struct tokens second;
    GStatBuf status;
    assert_int_equal(tokens_load_or_create(path, &first, NULL), 0);
    assert_int_equal(tokens_load_or_create(path, &second, NULL), 0);
    assert_string_equal(first.full, second.full);
    assert_string_not_equal(first.full, first.read);
    assert_int_equal(g_stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);

    g_file_set_contents(path, "\xEF\xBB\xBF\r\n " FULL "\r\n\r\n", -1, NULL);
    assert_int_equal(tokens_load_or_create(path, &second, NULL), 0);
    assert_string_equal(second.full, FULL);

    static const char *const bad[] = {"", "short\n", FULL "\n" READ "\n", "\xFF\xFE" FULL};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        struct error error;
        g_file_set_contents(path, bad[i], -1, NULL);
        assert_int_equal(tokens_load_or_create(path, &second, &error), -EINVAL);
        assert_non_null(strstr(error.message, path));
        assert_null(strstr(error.message, FULL));
    }
    g_unlink(path);
    g_unlink(read_path);
    g_rmdir(directory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_whole_token_or_its_cookie_gives_access),
        cmocka_unit_test(a_token_that_is_not_set_matches_nothing),
        cmocka_unit_test(a_shared_token_reads_until_it_expires_or_a_token_is_replaced),
        cmocka_unit_test(other_sites_are_refused_by_host_and_origin),
        cmocka_unit_test(token_files_are_made_once_and_read_however_they_were_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
