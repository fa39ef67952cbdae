/* Completes the profiled command's words and environment: see words.h. */
#include "run/words.h"

#include "base/cleanup.h"
#include "collect/collector.h"
#include "profile/classify.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

#define NODE_MAP_FLAGS "--perf-basic-prof", "--interpreted-frames-native-stack"
/* Or V8 leaves an isolate-*.log in the working directory. NODE_OPTIONS refuses these. */
#define NODE_NO_LOG_FLAGS "--no-logfile-per-isolate", "--logfile=/dev/null"
#define JVM_ALLOC_FLAG "-XX:+DTraceAllocProbes"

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

/* Whether the collector reads V8's frames from memory, so that no perf map is needed. */
static bool reads_node(unsigned disabled)
{
    for (size_t i = 0; runtime_at(i); i++)
        if (strcmp(runtime_at(i)->name, "node") == 0)
            return !(disabled & PART_NODE);
    return false;
}

/* Ours go first, so that the user's own options win. */
static void prepend_options(GStrvBuilder *environment, const char *variable, const char *options)
{
    g_autofree char *setting =
        g_strdup_printf("%s=%s %s", variable, options, getenv(variable) ?: "");

    g_strv_builder_add(environment, g_strchomp(setting));
}

struct command_words words_complete(char *const *given, enum sample_kind kind, unsigned disabled)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new(), environment = g_strv_builder_new();
    bool is_script = classify_file(given[0], false) == FRAME_JAVASCRIPT &&
                     g_file_test(given[0], G_FILE_TEST_IS_REGULAR);
    const char *program = is_script ? "node" : *given++;
    bool is_node = is_called(program, "node") || is_called(program, "nodejs");
    bool asks_for_map = !reads_node(disabled) && (is_node || is_node_script(program));

    g_strv_builder_add(argv, program);
    if (asks_for_map && is_node) {
        g_strv_builder_add_many(argv, NODE_MAP_FLAGS, NODE_NO_LOG_FLAGS, NULL);
    } else if (asks_for_map) {
        g_autofree char *flags = g_strjoin(" ", NODE_MAP_FLAGS, NULL);
        prepend_options(environment, "NODE_OPTIONS", flags);
    }
    if (kind == KIND_ALLOC && is_called(program, "java"))
        g_strv_builder_add(argv, JVM_ALLOC_FLAG);
    else if (kind == KIND_ALLOC)
        prepend_options(environment, "JAVA_TOOL_OPTIONS", JVM_ALLOC_FLAG);
    g_strv_builder_addv(argv, (const char **)given);
    return (struct command_words){g_strv_builder_end(argv), g_strv_builder_end(environment),
                                  asks_for_map};
}

void words_clear(struct command_words *words)
{
    g_strfreev(words->argv);
    g_strfreev(words->environment);
}
