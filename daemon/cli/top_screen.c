/* Lays out `top`: a heading, a table of processes, and a table of functions in the room that is
 * left. */
#include "cli/top_screen.h"

#include "base/clock.h"
#include "format/drawing.h"
#include "format/escape.h"
#include "format/figures.h"
#include "view/common/json.h"
#include "view/common/quality.h"

enum {
    FIXED_ROWS = 5,
    NAME_COLUMNS = 18
};

struct screen {
    GString *text;
    int columns;
    double seconds; /* in which collection ran */
};

G_GNUC_PRINTF(2, 3)
static void add_line(struct screen *screen, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = escape_terminal(line);
    g_autofree char *fitted = text_fitted(g_strchomp(printable), screen->columns);
    g_string_append_printf(screen->text, "%s\n", fitted);
}

static double cores(const struct screen *screen, double time_ns)
{
    return screen->seconds > 0 ? time_ns / NS_PER_SECOND / screen->seconds : 0;
}

static char *format_rate(const struct screen *screen, double bytes)
{
    if (bytes == 0 || screen->seconds == 0)
        return g_strdup("-");
    return g_format_size_full((guint64)(bytes / screen->seconds), G_FORMAT_SIZE_IEC_UNITS);
}

static void add_process(struct screen *screen, const json_t *process)
{
    double count = json_number_at(process, "count");
    bool has_exited = json_is_number(json_object_get(process, "exited"));
    const char *unit = json_text_at(process, "unit");
    g_autofree char *pid = count > 1 ? g_strdup_printf("%.0fx", count)
                                     : g_strdup_printf("%.0f", json_number_at(process, "pid"));
    g_autofree char *rate = format_rate(screen, json_number_at(process, "alloc_bytes"));
    g_autofree char *name = text_fitted(json_text_at(process, "name"), NAME_COLUMNS);
    add_line(screen, "%8s %7.2f %7.2f %*s%s  %s%*s %s%s", pid,
             cores(screen, json_number_at(process, "on_cpu_ns")),
             cores(screen, json_number_at(process, "runnable_ns")),
             11 - (int)g_utf8_strlen(rate, -1), "", rate, name,
             NAME_COLUMNS - (int)g_utf8_strlen(name, -1), "", has_exited ? "(exited) " : "",
             *unit ? unit : json_text_at(process, "container"));
}

static bool is_level(const json_t *functions)
{
    return g_str_equal(json_text_at(functions, "kind"), "inuse");
}

static void add_function(struct screen *screen, const json_t *answer, const json_t *function)
{
    double total = MAX(json_number_at(answer, "total"), 1);
    double self = json_number_at(function, "self");
    const char *unit = json_text_at(answer, "unit");
    bool in_kernel = g_str_equal(json_text_at(function, "language"), "kernel");
    double per_ns = self / MAX(json_number_at(answer, "covered_ns"), 1);
    double rate = g_str_equal(unit, UNIT_NANOSECONDS) ? per_ns
                  : is_level(answer)                  ? self
                                                      : per_ns * NS_PER_SECOND;
    add_line(screen, "%7.1f%% %6.1f%% %*.*f  %s%s", 100 * self / total,
             100 * json_number_at(function, "total") / total, 11,
             g_str_equal(unit, UNIT_NANOSECONDS) ? 2 : 0, rate, json_text_at(function, "name"),
             in_kernel ? " [kernel]" : "");
}

static void add_heading(struct screen *screen, const json_t *functions)
{
    const json_t *quality = json_object_get(functions, "quality");
    g_autoptr(GDateTime) end =
        g_date_time_new_from_unix_local((gint64)json_number_at(functions, "to"));
    g_autofree char *time = end ? g_date_time_format(end, "%T %Z") : g_strdup("?");
    g_autofree char *length = figure_nanoseconds(screen->seconds * NS_PER_SECOND);
    add_line(screen, "%s  %s over %s  lost %.1f%%  incomplete %.1f%%  unnamed %.1f%%", time,
             json_text_at(functions, "kind"), length, 100 * json_number_at(quality, "lost"),
             100 * (json_number_at(quality, "incomplete") + json_number_at(quality, "truncated")),
             100 * json_number_at(quality, "unnamed"));

    const json_t *gaps = json_object_get(quality, "gaps");
    const json_t *last_gap = json_array_get(gaps, json_array_size(gaps) - 1);
    if (g_str_equal(json_text_at(last_gap, "reason"), "behind"))
        add_line(screen, "The collector has not yet written the last %.1f s.",
                 json_number_at(last_gap, "to") - json_number_at(last_gap, "from"));
    else
        add_line(screen, "%s", "");
}

static const char *rate_heading(const json_t *functions)
{
    const char *unit = json_text_at(functions, "unit");
    if (is_level(functions))
        return g_str_equal(unit, UNIT_BYTES) ? "BYTES" : "COUNT";
    if (!g_str_equal(unit, UNIT_NANOSECONDS))
        return g_str_equal(unit, UNIT_BYTES) ? "BYTES/S" : "COUNT/S";
    return g_str_equal(json_text_at(functions, "kind"), "cpu") ? "CORES" : "THREADS";
}

/* A table of allocations covers only the time with probes, and that of processes the rest too. */
static double collected_seconds(const json_t *functions)
{
    const json_t *gaps = json_object_get(json_object_get(functions, "quality"), "gaps");
    double seconds = json_number_at(functions, "covered_ns") / NS_PER_SECOND;
    for (size_t i = 0; i < json_array_size(gaps); i++) {
        const json_t *gap = json_array_get(gaps, i);
        if (g_str_equal(json_text_at(gap, "reason"), QUALITY_NOT_PROBED))
            seconds += json_number_at(gap, "to") - json_number_at(gap, "from");
    }
    return seconds;
}

char *top_screen(const json_t *processes, const json_t *functions, int columns, int rows)
{
    struct screen screen = {g_string_new(""), columns, collected_seconds(functions)};
    const json_t *process_rows = json_object_get(processes, "processes");
    const json_t *function_rows = json_object_get(functions, "functions");
    size_t room = (size_t)MAX(rows - FIXED_ROWS, 0);
    size_t process_count = MIN(json_array_size(process_rows), room / 2);

    add_heading(&screen, functions);
    add_line(&screen, "%8s %7s %7s %11s  %-*s %s", "PID", "CORES", "QUEUED", "ALLOC/S",
             NAME_COLUMNS, "PROCESS", "UNIT");
    for (size_t i = 0; i < process_count; i++)
        add_process(&screen, json_array_get(process_rows, i));
    add_line(&screen, "%s", "");
    add_line(&screen, "%8s %7s %11s  %s", "SELF", "TOTAL", rate_heading(functions), "FUNCTION");
    for (size_t i = 0; i < MIN(json_array_size(function_rows), room - process_count); i++)
        add_function(&screen, functions, json_array_get(function_rows, i));
    return g_string_free(screen.text, false);
}
