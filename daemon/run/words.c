/* Adds to a command the flags and environment variables that its runtime needs to be profiled. */
#include "run/words.h"

#include "collect/alloc/source.h"
#include "collect/common/options.h"
#include "run/preload.h"
#include "runtime/common/command.h"
#include "runtime/runtimes.h"

#include <stdlib.h>
#include <unistd.h>

static void become_invoker(gpointer invoker)
{
    if (invoker_become(invoker, NULL))
        _exit(EXIT_FAILURE);
}

/* The program that runs `path`, if that is a script of any runtime's; or NULL. */
static const char *find_interpreter(const char *path)
{
    const struct runtime *runtime;
    const char *interpreter = NULL;

    for (size_t i = 0; !interpreter && (runtime = runtime_at(i)); i++)
        interpreter = runtime->commands ? runtime->commands->interpreter_of(path) : NULL;
    return interpreter;
}

static bool ask_for_perf_map(const struct runtime_command *command, unsigned disabled)
{
    const struct runtime *runtime;

    for (size_t i = 0; (runtime = runtime_at(i)); i++) {
        bool is_disabled = disabled & collector_part_bit(runtime->name);

        if (runtime->commands && runtime->commands->ask_for_perf_map(command, is_disabled))
            return true;
    }
    return false;
}

static void ask_for_allocation_probes(const struct runtime_command *command)
{
    const struct runtime *runtime;

    for (size_t i = 0; (runtime = alloc_source_runtime_at(i)); i++) {
        const struct runtime_allocations *allocations = runtime->allocations;

        if (runtime_command_is(command, allocations->program))
            g_strv_builder_add(command->argv, allocations->flag);
        else
            runtime_command_prepend(command, allocations->flags_variable, allocations->flag);
    }
}

struct command_words words_complete(char *const *given, enum sample_kind kind, unsigned disabled,
                                    const char *preload, const struct invoker *invoker)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new(), environment = g_strv_builder_new();
    const char *program = find_interpreter(given[0]) ?: *given++;
    struct runtime_command command = {program, argv, environment, become_invoker, (void *)invoker};

    g_strv_builder_add(argv, program);
    bool asks_for_map = ask_for_perf_map(&command, disabled);

    if (kind == KIND_ALLOC)
        ask_for_allocation_probes(&command);
    if (preload) {
        g_autofree char *setting = preload_setting(preload);

        g_strv_builder_add(environment, setting);
    }
    g_strv_builder_addv(argv, (const char **)given);
    return (struct command_words){g_strv_builder_end(argv), g_strv_builder_end(environment),
                                  asks_for_map};
}

void words_clear(struct command_words *words)
{
    g_strfreev(words->argv);
    g_strfreev(words->environment);
}
