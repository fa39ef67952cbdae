/* `pilotlight top`: hot processes and functions, refreshed in place. Into a pipe it prints once. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/query_backend.h"
#include "cli/top_screen.h"
#include "config/selection_flags.h"

/* The alternate screen, without a cursor, and without wrapping for names of wide characters. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[J"
#define KEYS "c cpu   o off-cpu   t tasks   a alloc   i inuse   f faults   space hold   q quit"
#define DEFAULT_WINDOW "-5s"

enum {
    PIPE_COLUMNS = 160,
    PIPE_ROWS = 45
};

struct top_settings {
    struct query_backend_flags backend;
    struct selection *selection;
    int64_t interval_ns;
    int64_t iterations;
};

struct top {
    const struct top_settings *settings;
    const struct selection *asked;
    struct query_backend *backend;
    const char *kind; /* chosen by a key, or NULL */
    bool is_held;
};

/* Relative times move with the clock, so each request parses the flags anew. */
static int fetch(const struct top *top, const char *view, int rows, json_t **answer,
                 struct error *error)
{
    const GPtrArray *given = top->asked->given;
    g_autoptr(Selection) selection = selection_new(clock_unix_ns());
    g_autofree char *limit = g_strdup_printf("%d", rows);
    for (guint i = 0; i < given->len; i += 2)
        selection_set(selection, given->pdata[i], given->pdata[i + 1], NULL);
    if (!top->settings->backend.db && !selection_has(selection, "from") &&
        !selection_has(selection, "to") && !selection->seconds_ns)
        selection_set(selection, "from", DEFAULT_WINDOW, NULL);
    selection_set(selection, "kind", top->kind, NULL);
    selection_set(selection, "limit", limit, NULL);
    selection_set(selection, "merge_short", "1", NULL);

    g_autoptr(GBytes) bytes = NULL;
    char quality[VIEW_QUALITY_SIZE];
    int result = query_backend_fetch(top->backend, view, selection, &bytes, quality, error);
    if (result == 0)
        *answer = json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL);
    return result == 0 && !*answer ? error_set(error, -EPROTO, "the answer is not JSON") : result;
}

static int print_screen(const struct top *top, const char *before, int columns, int rows,
                        struct error *error)
{
    json_auto_t *processes = NULL;
    json_auto_t *functions = NULL;
    int result = fetch(top, "processes", rows, &processes, error);
    if (result == 0)
        result = fetch(top, "functions", rows, &functions, error);
    if (result < 0)
        return result;
    g_autofree char *screen = top_screen(processes, functions, columns, rows);
    printf("%s%s", before, screen);
    return fflush(stdout) == 0 ? 0 : error_set(error, -EIO, "cannot write: %s", g_strerror(errno));
}

static int run_piped(const struct top *top, struct error *error)
{
    int result = print_screen(top, "", PIPE_COLUMNS, PIPE_ROWS, error);
    for (int64_t i = 1; i < top->settings->iterations && result == 0; i++) {
        g_usleep((gulong)(top->settings->interval_ns / NS_PER_US));
        result = print_screen(top, "\n", PIPE_COLUMNS, PIPE_ROWS, error);
    }
    return result;
}

/* Returns false when it is time to leave. */
static bool await_refresh(struct top *top, int signal_fd)
{
    static const char *const kinds[] = {['c'] = "cpu",   ['o'] = "offcpu", ['t'] = "tasks",
                                        ['a'] = "alloc", ['i'] = "inuse",  ['f'] = "faults"};
    struct pollfd sources[] = {{signal_fd, POLLIN},
                               {isatty(STDIN_FILENO) ? STDIN_FILENO : -1, POLLIN}};
    poll(sources, G_N_ELEMENTS(sources), (int)(top->settings->interval_ns / NS_PER_MS));

    struct signalfd_siginfo received;
    if (sources[0].revents)
        return read(signal_fd, &received, sizeof received) > 0 && received.ssi_signo == SIGWINCH;
    unsigned char key = 0;
    if (sources[1].revents && read(STDIN_FILENO, &key, 1) != 1)
        return false;
    if (key < G_N_ELEMENTS(kinds) && kinds[key]) {
        top->kind = kinds[key];
        top->is_held = false;
    }
    top->is_held ^= key == ' ';
    return key != 'q';
}

static int refresh_until_quit(struct top *top, int signal_fd, struct error *error)
{
    bool has_shown = false;
    do {
        struct winsize size = {0};
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        int rows = size.ws_row > 1 ? size.ws_row : 24;
        int result = top->is_held ? 0
                                  : print_screen(top, CLEAR_SCREEN, size.ws_col ? size.ws_col : 80,
                                                 rows - 1, error);
        /* After the first answer, keep trying through errors, since the daemon may be
         * restarting. */
        if (result < 0 && !has_shown)
            return result;
        has_shown = true;
        printf("\033[%d;1H\033[K\033[7m%s%s\033[m", rows, top->is_held ? "held   " : "",
               result < 0 ? error->message : KEYS);
        fflush(stdout);
    } while (await_refresh(top, signal_fd));
    return 0;
}

static int run_on_terminal(struct top *top, struct error *error)
{
    sigset_t signals;
    sigemptyset(&signals);
    static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};
    for (size_t i = 0; i < G_N_ELEMENTS(handled); i++)
        sigaddset(&signals, handled[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    AUTO_FD signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);

    struct termios saved = {0};
    bool has_keys = tcgetattr(STDIN_FILENO, &saved) == 0;
    struct termios raw = saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VSUSP] = _POSIX_VDISABLE; /* Ctrl-Z would leave the shell on our screen */
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    fputs(ENTER_SCREEN, stdout);
    int result = refresh_until_quit(top, signal_fd, error);
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
    if (has_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
    return result;
}

static int run_top(void *data, struct arguments *arguments)
{
    struct top_settings *settings = data;
    g_autoptr(Selection) asked = selection_from_flags(&settings->selection);
    g_autoptr(QueryBackend) backend = NULL;
    struct error error;
    int result = query_backend_open(&settings->backend, &backend, &error);
    struct top top = {settings, asked, backend};
    if (result == 0)
        result = isatty(STDOUT_FILENO) && !settings->iterations ? run_on_terminal(&top, &error)
                                                                : run_piped(&top, &error);
    if (result < 0)
        log_error("%s", error.message);
    return result == -EINVAL ? EXIT_USAGE : result < 0;
}

#define FIELD(name) offsetof(struct top_settings, name)

static const struct option_spec top_options[] = {
    {"interval", "DURATION", "The time between refreshes", OPTION_DURATION, FIELD(interval_ns),
     "2s", .min = 100 * NS_PER_MS, .max = NS_PER_HOUR},
    {"iterations", "N", "Print N plain screens and exit (into a pipe: 1)", OPTION_INTEGER,
     FIELD(iterations), .letter = 'n', .min = 1, .max = INT32_MAX},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "Show the hot processes and functions of the last seconds, live",
    .syntax.groups =
        (const struct option_group[]){
            {NULL, top_options},
            {"Source:", query_backend_options, FIELD(backend)},
            {"Samples:", sample_flags, FIELD(selection)},
            {"Stacks:", stack_flags, FIELD(selection)},
            {0},
        },
    .settings_size = sizeof(struct top_settings),
    .run = run_top,
};
