/* `pilotlight record --pid PID`: profiles a running process for a while, and writes what `run`
 * does. */
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"
#include "config/selection_flags.h"
#include "run/results.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define TERMINAL_PROGRESS_NS (200 * NS_PER_MS)
#define LOG_PROGRESS_NS (5 * NS_PER_SECOND)

struct record_settings {
    struct session_settings session;
    GPtrArray *pids;
    int64_t duration_ns;
};

static int parse_pids(const GPtrArray *texts, GArray *pids, struct error *error)
{
    if (texts->len == 0)
        return error_set(error, -EINVAL, "name a process: pilotlight record --pid PID");
    for (guint i = 0; i < texts->len; i++) {
        int64_t number = 0;
        if (units_parse_integer(texts->pdata[i], 1, INT32_MAX, &number, error))
            return error_set(error, -EINVAL, "--pid: %s", error->message);
        pid_t pid = (pid_t)number;
        g_array_append_val(pids, pid);
    }
    return 0;
}

static void show_progress(int64_t elapsed_ns, int64_t duration_ns, bool is_terminal)
{
    g_autofree char *text = g_strdup_printf("recording: %.0f of %g s; Ctrl-C stops it early",
                                            (double)elapsed_ns / 1e9, (double)duration_ns / 1e9);

    if (is_terminal)
        fprintf(stderr, "\r%s\033[K", text);
    else
        log_info("%s", text);
}

static enum session_wakeup collect(struct session *session, int64_t duration_ns)
{
    bool is_terminal = isatty(STDERR_FILENO);
    int64_t step_ns = is_terminal ? TERMINAL_PROGRESS_NS : LOG_PROGRESS_NS;
    int64_t started_ns = clock_monotonic_ns();
    enum session_wakeup wakeup = SESSION_TIMED_OUT;
    struct session_signal received;

    for (int64_t elapsed_ns = 0; elapsed_ns < duration_ns && wakeup == SESSION_TIMED_OUT;
         elapsed_ns += step_ns) {
        show_progress(elapsed_ns, duration_ns, is_terminal);
        wakeup =
            session_wait(session, started_ns + MIN(elapsed_ns + step_ns, duration_ns), &received);
    }
    if (is_terminal)
        fputs("\r\033[K", stderr);
    if (wakeup == SESSION_PROCESSES_ENDED)
        log_info("the process ended after %.1f s",
                 (double)(clock_monotonic_ns() - started_ns) / 1e9);
    return wakeup;
}

/* Live memory has resident pages to fall back on. */
static int arm(struct session *session, struct alloc_settings settings, enum sample_kind kind,
               pid_t pid, int64_t duration_ns, struct error *error)
{
    if (kind != KIND_INUSE)
        return kind == KIND_ALLOC ? alloc_arm(session, &settings, pid, UINT64_MAX, error) : 0;
    settings.source = "live";

    int result = alloc_arm(session, &settings, pid, duration_ns, error);

    if (result != -ENOTSUP && result != -ENOENT)
        return result;
    log_warning("%s", error->message);
    return 0;
}

static int record(const struct record_settings *settings, struct selection *selection,
                  const GArray *pids, struct error *error)
{
    pid_t first = g_array_index(pids, pid_t, 0);
    g_autofree char *folder = settings_folder(&settings->session, first);
    struct results results = {&settings->session, selection, invoker_find(), folder, first};
    bool is_new = folder && !g_file_test(folder, G_FILE_TEST_EXISTS);
    g_autoptr(Session) session = NULL;

    for (guint i = 0; i < pids->len; i++)
        if (kill(g_array_index(pids, pid_t, i), 0) != 0 && errno == ESRCH)
            return error_set(error, -ESRCH, "there is no process %d",
                             g_array_index(pids, pid_t, i));
    int result = folder ? invoker_make_directory(&results.invoker, folder, error) : 0;
    struct collector_options options = settings_for_collector(&settings->session, selection);
    result = result ?: session_open(options, &session, error);
    for (guint i = 0; i < pids->len && result == 0; i++)
        result = session_watch(session, g_array_index(pids, pid_t, i), error);
    int64_t duration_ns =
        settings->session.delay_ns + (selection->seconds_ns ?: settings->duration_ns);
    for (guint i = 0; i < pids->len && result == 0; i++)
        result = arm(session, settings->session.alloc, selection->kind,
                     g_array_index(pids, pid_t, i), duration_ns, error);
    if (result) {
        if (is_new)
            rmdir(folder);
        return result;
    }
    results.started_ns = clock_unix_ns();
    if (collect(session, duration_ns) == SESSION_TIMED_OUT && selection->kind == KIND_INUSE)
        alloc_await_end(session);
    return results_write(&results, session, error);
}

static int run_record(void *context, struct arguments *arguments)
{
    struct record_settings *settings = context;
    g_autoptr(Selection) selection = NULL;
    g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));
    struct error error;

    if (settings_take_selection(&settings->session, &selection, &error) ||
        parse_pids(settings->pids, pids, &error)) {
        log_error("%s", error.message);
        return EXIT_USAGE;
    }
    if (settings->session.trace_info)
        log_set_level(LOG_LEVEL_DEBUG);
    if (record(settings, selection, pids, &error) == 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}

#define FIELD(name) offsetof(struct record_settings, name)

static const struct option_spec record_options[] = {
    {"pid", "PID", "The process, with its descendants; repeatable", OPTION_LIST, FIELD(pids),
     .letter = 'p'},
    {"duration", "DURATION", "How long to record", OPTION_DURATION, FIELD(duration_ns), "15s",
     .letter = 'd', .min = NS_PER_MS, .max = 7 * NS_PER_DAY},
    {0},
};

const struct command record_command = {
    .name = "record",
    .summary = "Profile a running process for a while, and write a folder of results",
    .syntax.groups =
        (const struct option_group[]){
            {NULL, record_options},
            {NULL, session_options, FIELD(session)},
            {"With --kind alloc:", alloc_options, FIELD(session.alloc)},
            {"Samples:", sample_flags, FIELD(session.selection)},
            {"Stacks:", stack_flags, FIELD(session.selection)},
            {"Output:", output_flags, FIELD(session.selection)},
            {0},
        },
    .settings_size = sizeof(struct record_settings),
    .run = run_record,
};
