/* What the scheduler and tenancy pictures share. */
#include "view/common/picture.h"

#include "base/clock.h"
#include "format/drawing.h"
#include "format/figures.h"
#include "view/common/write.h"

enum {
    TEXT_BASELINE = 13,
    TEXT_PADDING = 3
};

static char *describe_range(const struct answer *answer)
{
    const struct selection *selection = answer->selection;
    const GArray *gaps = answer->quality.gaps;
    double seconds = rounded_seconds(selection->to_ns) - rounded_seconds(selection->from_ns);
    double missing = 0;
    for (guint i = 0; i < gaps->len; i++) {
        const struct quality_span *gap = &g_array_index(gaps, struct quality_span, i);
        missing += rounded_seconds(gap->to_ns) - rounded_seconds(gap->from_ns);
    }

    g_autofree char *subject = answer_subject(answer);
    g_autofree char *start = figure_time(selection->from_ns, "%F %T %Z");
    g_autofree char *length = figure_nanoseconds(seconds * NS_PER_SECOND);
    g_autofree char *gap_length = figure_nanoseconds(missing * NS_PER_SECOND);
    GString *text = g_string_new(subject);
    g_string_append_printf(text, "%s from %s", length, start);
    if (missing >= 0.001)
        g_string_append_printf(text, ", of which %s was not collected", gap_length);
    return g_string_free(text, false);
}

void picture_begin(FILE *out, const struct answer *answer, const struct threads *threads,
                   int height)
{
    const struct selection *selection = answer->selection;
    g_autofree char *range = describe_range(answer);
    svg_begin(out, PICTURE_WIDTH, height, selection->title ?: answer->view->title,
              selection->theme);
    picture_text(out, PICTURE_MARGIN, 36, PICTURE_WIDTH, "muted", "%s%s", range,
                 threads->shown ? "" : ". No thread matches the selection.");
}

char *picture_thread_label(const struct thread_row *row)
{
    if (!row->thread.process)
        return g_strdup_printf("%" G_GUINT64_FORMAT " more thread%s", row->count,
                               row->count > 1 ? "s" : "");
    if (row->count > 1)
        return g_strdup_printf("%s ×%" G_GUINT64_FORMAT, row->thread.name, row->count);
    return g_strdup_printf("%s (%u)", row->thread.name, row->thread.tid);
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
