/* What the scheduler and tenancy pictures share. */
#include "view/pictures.h"

#include "base/clock.h"
#include "format/drawing.h"
#include "format/figures.h"
#include "view/answer.h"

enum {
    TEXT_BASELINE = 13,
    TEXT_PADDING = 3
};

static char *format_time(double unix_seconds)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local((gint64)unix_seconds);
    return time ? g_date_time_format(time, "%F %T %Z") : g_strdup("?");
}

/* "pid=42, thread=io: ", so that a saved picture says what it is of. */
static void append_subject(GString *text, const struct selection *selection)
{
    static const char *const naming[] = {"pid",  "process",   "comm",   "exe", "cgroup",
                                         "unit", "container", "thread", NULL};
    const GPtrArray *given = selection->given;
    for (guint i = 0; i < given->len; i += 2)
        if (g_strv_contains(naming, given->pdata[i]))
            g_string_append_printf(text, "%s%s=%s", text->len ? ", " : "", (char *)given->pdata[i],
                                   (char *)given->pdata[i + 1]);
    g_string_append(text, text->len ? ": " : "");
}

static char *describe_range(const json_t *answer, const struct selection *selection)
{
    double from = json_number_at(answer, "from");
    double to = json_number_at(answer, "to");
    const json_t *gaps = json_object_get(json_object_get(answer, "quality"), "gaps");
    double missing = 0;
    for (size_t i = 0; i < json_array_size(gaps); i++)
        missing += json_number_at(json_array_get(gaps, i), "to") -
                   json_number_at(json_array_get(gaps, i), "from");

    g_autofree char *start = format_time(from);
    g_autofree char *length = figure_nanoseconds((to - from) * NS_PER_SECOND);
    g_autofree char *gap_length = figure_nanoseconds(missing * NS_PER_SECOND);
    GString *text = g_string_new("");
    append_subject(text, selection);
    g_string_append_printf(text, "%s from %s", length, start);
    if (missing >= 0.001)
        g_string_append_printf(text, ", of which %s was not collected", gap_length);
    return g_string_free(text, false);
}

json_t *picture_rows(const json_t *answer)
{
    json_t *rows = json_copy(json_object_get(answer, "threads"));
    if (json_is_object(json_object_get(answer, "rest")))
        json_array_append(rows, json_object_get(answer, "rest"));
    return rows;
}

void picture_begin(FILE *out, const json_t *answer, const struct selection *selection,
                   const char *title, int height)
{
    bool is_empty = json_array_size(json_object_get(answer, "threads")) == 0;
    g_autofree char *range = describe_range(answer, selection);
    svg_begin(out, PICTURE_WIDTH, height, selection->title ? selection->title : title,
              selection->theme);
    picture_text(out, PICTURE_MARGIN, 36, PICTURE_WIDTH, "muted", "%s%s", range,
                 is_empty ? ". No thread matches the selection." : "");
}

char *picture_thread_label(const json_t *thread)
{
    const char *name = json_text_at(thread, "name");
    double count = json_number_at(thread, "count");
    if (json_number_at(thread, "process") == 0)
        return g_strdup_printf("%.0f more thread%s", count, count > 1 ? "s" : "");
    if (count > 1)
        return g_strdup_printf("%s ×%.0f", name, count);
    return g_strdup_printf("%s (%.0f)", name, json_number_at(thread, "tid"));
}

void picture_text(FILE *out, double x, double y, double width, const char *class_name,
                  const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    svg_text(out, x, y + TEXT_BASELINE, width, class_name, text);
}

void picture_segment(FILE *out, double x, double y, double width, uint32_t colour, const char *text,
                     const char *tooltip)
{
    svg_box(out, x, y, width, PICTURE_BAR, colour, tooltip);
    if (*text && (double)g_utf8_strlen(text, -1) * SVG_CHARACTER_WIDTH + 2 * TEXT_PADDING <= width)
        picture_text(out, x + TEXT_PADDING, y, PICTURE_WIDTH, "on-box", "%s", text);
}
