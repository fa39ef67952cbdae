/* `pilotlight run CMD…`: profiles one command and its children, and writes a folder of results. */
#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "config/selection_flags.h"
#include "format/output_file.h"
#include "run/launch.h"
#include "run/preload.h"
#include "run/results.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct run_settings {
    struct session_settings session;
    const char *action;
};

/* An interactive command may take Ctrl-C for itself, so only a second one ends the profile. */
static void follow_command(struct session *session, pid_t pid)
{
    struct session_signal received;
    int interrupts = 0;

    while (interrupts < 2 && session_wait(session, INT64_MAX, &received) == SESSION_SIGNALLED) {
        if (!received.is_from_terminal)
            kill(pid, received.number);
        interrupts += received.number == SIGINT;
    }
}

/* Sets `*has_run` once the command's own status is the one that counts. */
static int profile_command(struct results *results, struct launch *launch, const char *name,
                           char **preload, bool *has_run, struct error *error)
{
    g_autoptr(Session) session = NULL;
    g_autofree char *folder = settings_folder(results->settings, launch->pid);
    bool is_new = folder && !g_file_test(folder, G_FILE_TEST_EXISTS);
    int result = folder ? invoker_make_directory(&results->invoker, folder, error) : 0;
    struct collector_options options =
        settings_for_collector(results->settings, results->selection);
    char *const sources[] = {(char *)results->settings->alloc.source, NULL};

    options.alloc_sources = *preload ? NULL : sources;
    options.preload_path = options.disabled & PART_ALLOC ? NULL : *preload;
    result = result ?: session_open(options, &session, error);
    if (result == 0)
        session_preload(session, name);
    result = result ?: session_watch(session, launch->pid, error);
    *has_run = result == 0;
    results->folder = folder;
    results->pid = launch->pid;
    results->selection->skip_comm = LAUNCH_HELD_NAME;
    results->started_ns = clock_unix_ns();
    result = result ?: launch_release(launch, name, error);
    if (result == -ENOENT && *has_run && results->invoker.is_other && !strchr(name, '/'))
        error_format(error, "%s; sudo resets PATH: give the whole path, as in \"$(which %s)\"",
                     error->message, name);
    if (result) {
        if (is_new)
            rmdir(folder);
        return result;
    }
    follow_command(session, launch->pid);
    /* While we are still root. */
    preload_remove(g_steal_pointer(preload));
    return results_write(results, session, error);
}

static int run_and_profile(const struct session_settings *settings, struct selection *selection,
                           char *const *given)
{
    struct results results = {settings, selection, invoker_find()};
    struct error error;
    char *preload = NULL;
    int result = selection->kind == KIND_INUSE ? preload_write(&preload, &error) : 0;
    g_auto(CommandWords) words =
        words_complete(given, selection->kind, settings->disabled, preload, &results.invoker);
    g_autofree char *joined = g_strjoinv(" ", (char **)given);
    g_autofree char *command = g_utf8_make_valid(joined, -1);
    struct launch launch;
    bool has_run = false;

    selection->command = command;
    if (result ||
        launch_hold(&words, &results.invoker, settings_use_stdout(settings), &launch, &error)) {
        preload_remove(preload);
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    result = profile_command(&results, &launch, words.argv[0], &preload, &has_run, &error);
    preload_remove(preload);
    if (result)
        log_error("%s", error.message);
    int status = launch_wait(&launch);
    if (words.asks_for_perf_map && result == 0) {
        g_autofree char *map = g_strdup_printf("/tmp/perf-%d.map", launch.pid);
        unlink(map);
    }
    return has_run && (status != 0 || result == 0) ? status : EXIT_FAILURE;
}

/* As 0x does, writes the page to standard output, unless that is a terminal or -o says where. */
static int generate_page(const struct session_settings *settings, const struct selection *selection,
                         const struct arguments *arguments, struct error *error)
{
    const struct import_options options = {0};
    const struct invoker invoker = invoker_find();
    g_autoptr(Profile) profile = NULL;
    bool needs_file = settings->output_dir || settings->open || isatty(STDOUT_FILENO);
    g_autofree char *in_folder =
        g_build_filename(settings->output_dir ?: ".", "flamegraph.html", NULL);
    const char *path = settings->output ?: needs_file ? in_folder : NULL;
    int result = invoker_become(&invoker, error);

    result = result
                 ?: inputs_read(arguments->operands, arguments->operand_count, &options, MERGE_SUM,
                                &profile, error);
    if (result == 0 && settings->output_dir)
        result = invoker_make_directory(&(struct invoker){0}, settings->output_dir, error);
    result = result
                 ?: output_file_write_profile(path, format_find(selection->format ?: "html", NULL),
                                              profile, selection, error);
    if (result == 0 && path && strcmp(path, "-") != 0)
        results_announce(settings, path);
    return result;
}

static int check_usage(const char *action, const struct arguments *arguments, struct error *error)
{
    if (action && strcmp(action, "gen") != 0)
        return error_set(error, -EINVAL, "-c takes gen or help, not \"%.64s\"", action);
    if (arguments->operand_count == 0)
        return error_set(error, -EINVAL, "%s",
                         action ? "name a file of stacks: pilotlight run -c gen stacks.PID.out"
                                : "name a command to profile: pilotlight run node app.js");
    return 0;
}

static int run_run(void *context, struct arguments *arguments)
{
    struct run_settings *settings = context;
    g_autoptr(Selection) selection = NULL;
    struct error error;

    if (g_strcmp0(settings->action, "help") == 0) {
        puts("Commands for pilotlight run -c:\n"
             "  gen FILE…  write the flame graph's page from stacks in any format\n"
             "  help       list these commands");
        return EXIT_SUCCESS;
    }
    if (settings_take_selection(&settings->session, &selection, &error) ||
        check_usage(settings->action, arguments, &error)) {
        log_error("%s", error.message);
        return EXIT_USAGE;
    }
    if (settings->session.trace_info)
        log_set_level(LOG_LEVEL_DEBUG);
    if (!settings->action)
        return run_and_profile(&settings->session, selection, arguments->operands);
    if (generate_page(&settings->session, selection, arguments, &error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}

#define FIELD(name) offsetof(struct run_settings, name)

static const struct option_spec run_options[] = {
    {"command", "NAME",
     "In place of profiling: gen FILE makes the page from stacks; help lists these", OPTION_TEXT,
     FIELD(action), .letter = 'c'},
    {0},
};

const struct command run_command = {
    .name = "run",
    .summary = "Profile one command and its children, and write a folder of results",
    .syntax.operands = "[--] COMMAND…",
    .syntax.stops_at_operand = true,
    .syntax.groups =
        (const struct option_group[]){
            {NULL, run_options},
            {NULL, session_options, FIELD(session)},
            {"With --kind alloc:", alloc_options, FIELD(session.alloc)},
            {"Samples:", sample_flags, FIELD(session.selection)},
            {"Stacks:", stack_flags, FIELD(session.selection)},
            {"Output:", output_flags, FIELD(session.selection)},
            {0},
        },
    .settings_size = sizeof(struct run_settings),
    .run = run_run,
};
