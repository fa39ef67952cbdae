/* A title gives a role, and nothing of its own text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "process/role.h"

static void titles_give_roles_without_their_arguments(void **state)
{
    static const char *const cases[][2] = {
        {"postgres: checkpointer ", "postgres: checkpointer"},
        {"postgres: 15/main: walwriter ", "postgres: walwriter"},
        {"postgres: 15/main: autovacuum worker shop", "postgres: autovacuum worker"},
        {"postgres: ann shop [local] idle in transaction", "postgres: client backend"},
        {"postgres: 15/main: ann shop 10.0.0.7(53412) UPDATE waiting", "postgres: client backend"},
        {"postgres: ann shop ::1(53412) idle", "postgres: client backend"},
        {"postgres: logger shop [local] idle", "postgres: client backend"},
        {"postgres: walsender ann 10.0.0.8(4000) streaming 0/3000060", "postgres: walsender"},
        {"postgres: parallel worker for PID 12 ", "postgres: parallel worker"},
        {"postgres: pg_cron launcher ", "postgres: background worker"},
        {"nginx: master process /usr/sbin/nginx -g daemon on;", "nginx: master process"},
        {"nginx: worker process is shutting down", "nginx: worker process"},
        {"gunicorn: worker [shop:app]", "gunicorn: worker"},
        {"php-fpm: pool www", "php-fpm: pool"},
        {"php-fpm: master process (/etc/php/8.2/fpm/php-fpm.conf)", "php-fpm: master process"},
    };

    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
        assert_string_equal(role_of_title(cases[i][0]), cases[i][1]);
}

static void other_titles_give_none(void **state)
{
    assert_null(role_of_title("/usr/lib/postgresql/15/bin/postgres"));
    assert_null(role_of_title("sshd: ann@pts/0"));
    assert_null(role_of_title("gunicorn: workers"));
    assert_null(role_of_title(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(titles_give_roles_without_their_arguments),
        cmocka_unit_test(other_titles_give_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
