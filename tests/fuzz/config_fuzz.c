/* The config file parser, and through it the parsers of quantities. */
#include "base/units.h"
#include "config/config.h"
#include "service/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct daemon_settings settings = {0};
    char *argv[] = {(char *)"daemon", NULL};
    g_auto(Arguments) arguments =
        options_parse(&(struct option_syntax){.groups = settings_groups}, NULL, 1, argv, &settings);
    g_autofree char *text = g_strndup((const char *)data, size);
    struct error error;
    int64_t unix_ns = 0;

    config_parse((const char *)data, size, settings_groups, &settings, &arguments, &error);
    units_parse_time(text ? text : "", 0, &unix_ns, &error);
    return 0;
}
