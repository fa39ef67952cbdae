/* Config files, read against the daemon's own table. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "config/config.h"
#include "service/settings.h"

static struct arguments parse_flag(const char *flag, struct daemon_settings *settings)
{
    char *argv[] = {(char *)"daemon", (char *)flag, NULL};

    return options_parse(&(struct option_syntax){.groups = settings_groups}, NULL, flag ? 2 : 1,
                         argv, settings);
}

static void every_way_of_saving_gives_the_same_settings(void **state)
{
    static const char *const files[] = {
        "hz = 49\nmax-size = 1GiB\nunit = a b\nunit = c#d\nno-auth = yes\n",
        "\xef\xbb\xbfhz=49\r\n\r\nmax-size=1GiB\r\nunit=a b\r\nunit=c#d\r\nno-auth",
        "# title\r[daemon]\rHZ: 49\rMax_Size: 1 gib\runit: \"a b\"\runit: 'c#d' # two\rno_auth: ON",
        "  --hz 49  # slower\n\t--max-size=1G\nunit a b\nunit c#d\n--no-auth\nhz = 49\n",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        struct daemon_settings settings = {0};
        g_auto(Arguments) arguments = parse_flag(NULL, &settings);

        assert_int_equal(
            config_parse(files[i], strlen(files[i]), settings_groups, &settings, &arguments, NULL),
            0);
        assert_int_equal(settings.hz, 49);
        assert_int_equal(settings.max_bytes, 1 << 30);
        assert_int_equal(settings.units->len, 2);
        assert_string_equal(settings.units->pdata[0], "a b");
        assert_string_equal(settings.units->pdata[1], "c#d");
        assert_true(settings.http.no_auth);
    }
}

static void a_flag_wins_over_the_file(void **state)
{
    static const char file[] = "hz = 49\nbucket = 5s\n";
    struct daemon_settings settings = {0};
    g_auto(Arguments) arguments = parse_flag("--hz=19", &settings);

    assert_int_equal(config_parse(file, strlen(file), settings_groups, &settings, &arguments, NULL),
                     0);
    assert_int_equal(settings.hz, 19);
    assert_int_equal(settings.bucket_ns, 5000000000);
}

static void a_mistake_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"\r\n\r\nretension = 1d", "3: \"retension\" is not a key; did you mean \"retention\"?"},
        {"hz = fast", "1: hz: \"fast\" is not a whole number"},
        {"pid = 0", "1: pid: \"0\" is not a whole number"},
        {"bucket = 10ms", "1: bucket: must be at least 1s"},
        {"db =", "1: db needs a value"},
        {"db = \"/a", "1: db: the quotes"},
        {"hz = 49\nhz = 99", "2: hz is already set"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct daemon_settings settings = {0};
        g_auto(Arguments) arguments = parse_flag(NULL, &settings);
        struct error error;

        assert_int_equal(config_parse(cases[i][0], strlen(cases[i][0]), settings_groups, &settings,
                                      &arguments, &error),
                         -EINVAL);
        assert_memory_equal(error.message, cases[i][1], strlen(cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_gives_the_same_settings),
        cmocka_unit_test(a_flag_wins_over_the_file),
        cmocka_unit_test(a_mistake_is_named_with_its_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
