/* Tests a command's program, and adds options to its environment. */
#include "runtime/common/command.h"

#include <stdlib.h>

bool runtime_command_is(const struct runtime_command *command, const char *name)
{
    g_autofree char *base = g_path_get_basename(command->program);

    return g_str_equal(base, name);
}

void runtime_command_prepend(const struct runtime_command *command, const char *variable,
                             const char *options)
{
    g_autofree char *setting =
        g_strdup_printf("%s=%s %s", variable, options, getenv(variable) ?: "");

    g_strv_builder_add(command->environment, g_strchomp(setting));
}
