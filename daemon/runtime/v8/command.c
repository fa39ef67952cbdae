/* Runs a JavaScript file in Node.js, and asks for a perf map from a build that cannot be read. */
#include "runtime/v8/command.h"

#include <string.h>

#include "base/cleanup.h"
#include "profile/classify.h"

#define NODE_MAP_FLAGS "--perf-basic-prof", "--interpreted-frames-native-stack"
/* Without these, V8 leaves an isolate-*.log in the working directory. NODE_OPTIONS refuses them.
 * `+` is a temporary file; given /dev/null, V8 logs to standard output. */
#define NODE_NO_LOG_FLAGS "--no-logfile-per-isolate", "--logfile=+"

static const char *interpreter_of(const char *path)
{
    bool is_script =
        classify_file(path, false) == FRAME_JAVASCRIPT && g_file_test(path, G_FILE_TEST_IS_REGULAR);

    return is_script ? "node" : NULL;
}

bool v8_command_is_script_of(const struct runtime_command *command, const char *interpreter)
{
    g_autofree char *path = g_find_program_in_path(command->program);
    g_autoptr(FILE) file = path ? fopen(path, "re") : NULL;
    char line[128];

    return file && fgets(line, sizeof(line), file) && g_str_has_prefix(line, "#!") &&
           strstr(line, interpreter);
}

/* Whether the collector can read this Node.js build's frames from memory, so that it needs no perf
 * map. That must be known before the command starts, so this runs the binary once, as the invoking
 * user. */
static bool can_read_node(const char *node, const struct runtime_command *command)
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
                        G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, command->become_user,
                        command->user, &answer, NULL, NULL, NULL) &&
           strstr(answer, "true");
}

static bool ask_for_perf_map(const struct runtime_command *command, bool is_disabled)
{
    bool is_node = runtime_command_is(command, "node") || runtime_command_is(command, "nodejs");

    if (!is_node && !v8_command_is_script_of(command, "node"))
        return false;
    if (!is_disabled && can_read_node(is_node ? command->program : "node", command))
        return false;
    if (is_node) {
        g_strv_builder_add_many(command->argv, NODE_MAP_FLAGS, NODE_NO_LOG_FLAGS, NULL);
    } else {
        g_autofree char *flags = g_strjoin(" ", NODE_MAP_FLAGS, NULL);
        runtime_command_prepend(command, "NODE_OPTIONS", flags);
    }
    return true;
}

const struct runtime_commands v8_commands = {
    .interpreter_of = interpreter_of,
    .ask_for_perf_map = ask_for_perf_map,
};
