/* Both are stripped, and export only the API of Node.js's addons. Each is told from the other by an
 * environment variable that it reads. */
#include "runtime/v8/peers.h"

#include <string.h>
#include <sys/stat.h>

#include "runtime/v8/command.h"
#include "runtime/v8/heap.h"

#define DENO_VARIABLE "DENO_V8_FLAGS"
#define DENO_TEXT TEXT_SYMBOL_PREFIX DENO_VARIABLE
#define BUN_TEXT TEXT_SYMBOL_PREFIX "BUN_JSC_"
/* The last two are explained in command.c. */
#define DENO_MAP_FLAGS                                                                             \
    "--perf-basic-prof,--interpreted-frames-native-stack,--no-logfile-per-isolate,--logfile=+"

enum {
    DENO_MIN_BYTES = 32 << 20
};

static const char *const markers[] = {"napi_create_function", NULL};
static const char *const foreign_markers[] = {V8_TAG_SYMBOL, NULL};
static const char *const symbols[] = {DENO_TEXT, BUN_TEXT, NULL};

/* Whether a word of a file in /proc starts with `prefix`, and asks for a perf map. */
static bool asks_for_map(pid_t pid, const char *name, const char *prefix)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    g_autofree char *words = NULL;
    size_t size_bytes = 0;

    g_file_get_contents(path, &words, &size_bytes, NULL);
    for (size_t at = 0; at < size_bytes; at += strlen(words + at) + 1) {
        if (g_str_has_prefix(words + at, prefix) && strstr(words + at, "--perf-basic-prof"))
            return true;
    }
    return false;
}

static int attach_deno(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                       struct error *error)
{
    if (!runtime_symbol(target, DENO_TEXT))
        return -ENOENT;
    if (!process_memory_is_free(target->memory))
        return -ETIMEDOUT;
    if (!asks_for_map(target->pid, "cmdline", "--v8-flags=") &&
        !asks_for_map(target->pid, "environ", DENO_VARIABLE "="))
        return error_set(
            error, -ENOTSUP,
            "Deno's JavaScript is named only from a perf map; start it with " DENO_VARIABLE
            "=" DENO_MAP_FLAGS);
    g_strlcpy(plan->status, "Deno, named from its perf map", sizeof(plan->status));
    return 0;
}

static int attach_bun(const struct runtime_target *target, struct runtime_plan *plan, void **state,
                      struct error *error)
{
    if (!runtime_symbol(target, BUN_TEXT))
        return -ENOENT;
    return error_set(
        error, -ENOTSUP,
        "Bun's JavaScript is unnamed, because its engine, JavaScriptCore, is not read; "
        "`pilotlight convert` reads what `bun --cpu-prof` writes");
}

/* True under any name, and of what `deno compile` makes. */
static bool holds_deno(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    struct stat status;

    if (!path || stat(path, &status) < 0 || status.st_size < DENO_MIN_BYTES)
        return false;

    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);

    return file && memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file),
                          DENO_VARIABLE, strlen(DENO_VARIABLE));
}

static bool ask_for_perf_map(const struct runtime_command *command, bool is_disabled)
{
    const char *own = g_getenv(DENO_VARIABLE);

    if (is_disabled || !(runtime_command_is(command, "deno") ||
                         v8_command_is_script_of(command, "deno") || holds_deno(command->program)))
        return false;

    g_autofree char *setting =
        g_strjoin(",", DENO_VARIABLE "=" DENO_MAP_FLAGS, own && *own ? own : NULL, NULL);

    g_strv_builder_add(command->environment, setting);
    return true;
}

static const char *interpreter_of(const char *path)
{
    return NULL;
}

static const struct runtime_commands deno_commands = {interpreter_of, ask_for_perf_map};

const struct runtime deno_runtime = {
    .name = "deno",
    .id = WALK_RUNTIME_DENO,
    .markers = markers,
    .foreign_markers = foreign_markers,
    .symbols = symbols,
    .attach = attach_deno,
    .detach = g_free,
    .commands = &deno_commands,
};

const struct runtime bun_runtime = {
    .name = "bun",
    .id = WALK_RUNTIME_BUN,
    .markers = markers,
    .foreign_markers = foreign_markers,
    .symbols = symbols,
    .attach = attach_bun,
};
