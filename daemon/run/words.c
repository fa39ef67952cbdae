/* Adds to a command the flags and environment variables that its runtime needs to be profiled. */
#include "run/words.h"

#include "base/cleanup.h"
#include "collect/alloc/source.h"
#include "collect/collector.h"
#include "profile/classify.h"

#include <stdlib.h>
#include <string.h>

#define NODE_MAP_FLAGS "--perf-basic-prof", "--interpreted-frames-native-stack"
/* Without these, V8 leaves an isolate-*.log in the working directory. NODE_OPTIONS refuses them. */
#define NODE_NO_LOG_FLAGS "--no-logfile-per-isolate", "--logfile=/dev/null"

static bool is_called(const char *program, const char *name)
{
    g_autofree char *base = g_path_get_basename(program);

    return strcmp(base, name) == 0;
}

/* Such as npm, which starts with `#!/usr/bin/env node`. */
static bool is_node_script(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    g_autoptr(FILE) file = path ? fopen(path, "re") : NULL;
    char line[128];

    return file && fgets(line, sizeof(line), file) && g_str_has_prefix(line, "#!") &&
           strstr(line, "node");
}

static void become_invoker(gpointer invoker)
{
    if (invoker_become(invoker, NULL))
        _exit(EXIT_FAILURE);
}

/* Whether the collector can read this Node.js build's frames from memory, so that it needs no perf
 * map. That must be known before the command starts, so this runs the binary once, as the invoking
 * user. */
static bool can_read_node(const char *node, const struct invoker *invoker)
{
    static const char probe[] =
        "const build = process.config.variables, major = parseInt(process.versions.node);"
        "const head = Buffer.alloc(8 << 20);"
        "fs.readSync(fs.openSync(process.execPath), head);"
        "major >= 20 && major <= 26 && !build.v8_enable_pointer_compression &&"
        "(build.node_shared === true || head.includes('v8dbg_'))";
    const char *argv[] = {node, "--print", probe, NULL};
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "NODE_OPTIONS");
    g_autofree char *answer = NULL;

    return g_spawn_sync(NULL, (char **)argv, environment,
                        G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, become_invoker,
                        (gpointer)invoker, &answer, NULL, NULL, NULL) &&
           strstr(answer, "true");
}

/* Ours go first, so that the user's own options win. */
static void prepend_options(GStrvBuilder *environment, const char *variable, const char *options)
{
    g_autofree char *setting =
        g_strdup_printf("%s=%s %s", variable, options, getenv(variable) ?: "");

    g_strv_builder_add(environment, g_strchomp(setting));
}

struct command_words words_complete(char *const *given, enum sample_kind kind, unsigned disabled,
                                    const struct invoker *invoker)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new(), environment = g_strv_builder_new();
    bool is_script = classify_file(given[0], false) == FRAME_JAVASCRIPT &&
                     g_file_test(given[0], G_FILE_TEST_IS_REGULAR);
    const char *program = is_script ? "node" : *given++;
    bool is_node = is_called(program, "node") || is_called(program, "nodejs");
    bool asks_for_map = (is_node || is_node_script(program)) &&
                        (disabled & collector_part_bit("node") ||
                         !can_read_node(is_node ? program : "node", invoker));
    const struct runtime *runtime;

    g_strv_builder_add(argv, program);
    if (asks_for_map && is_node) {
        g_strv_builder_add_many(argv, NODE_MAP_FLAGS, NODE_NO_LOG_FLAGS, NULL);
    } else if (asks_for_map) {
        g_autofree char *flags = g_strjoin(" ", NODE_MAP_FLAGS, NULL);
        prepend_options(environment, "NODE_OPTIONS", flags);
    }
    for (size_t i = 0; kind == KIND_ALLOC && (runtime = alloc_source_runtime_at(i)); i++) {
        const struct runtime_allocations *allocations = runtime->allocations;

        if (is_called(program, allocations->program))
            g_strv_builder_add(argv, allocations->flag);
        else
            prepend_options(environment, allocations->flags_variable, allocations->flag);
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
