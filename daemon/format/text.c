/* Writes a table of the hottest functions or, for a diff, of the largest changes. */
#include "format/escape.h"
#include "format/figures.h"
#include "format/writers.h"
#include "profile/frame_text.h"
#include "profile/functions.h"

enum {
    DEFAULT_ROWS = 30,
    FIGURE_COLUMNS = 18
};

static void write_weight(FILE *out, const struct profile *profile, double weight)
{
    g_autofree char *figure = figure_weight(&profile->info, weight);
    g_autofree char *safe = escape_terminal(figure);

    /* printf pads by bytes, and µ takes two. */
    fprintf(out, "%*s%s ", (int)MAX(0, FIGURE_COLUMNS - g_utf8_strlen(safe, -1)), "", safe);
}

static void write_name(FILE *out, const struct profile *profile, uint32_t frame)
{
    g_autofree char *text = frame_text(profile_frame(profile, frame), FRAME_TEXT_ALL);
    g_autofree char *safe = escape_terminal(text);

    fprintf(out, " %s\n", safe);
}

static guint write_functions(FILE *out, const struct profile *profile, guint limit)
{
    g_autoptr(GArray) rows = profile_functions(profile);
    double total = profile_total(profile).weight;

    fprintf(out, "%7s %*s %7s %*s  function\n", "self%", FIGURE_COLUMNS, "self", "total%",
            FIGURE_COLUMNS, "total");
    for (guint i = 0; i < MIN(rows->len, limit); i++) {
        const struct function_row *row = &g_array_index(rows, struct function_row, i);
        fprintf(out, "%6.2f%% ", 100 * row->self.weight / total);
        write_weight(out, profile, row->self.weight);
        fprintf(out, "%6.2f%% ", 100 * row->total.weight / total);
        write_weight(out, profile, row->total.weight);
        write_name(out, profile, row->frame);
    }
    return rows->len;
}

static guint write_changes(FILE *out, const struct profile *profile, guint limit)
{
    g_autoptr(GArray) rows = profile_changes(profile);
    double scale = profile_base_scale(profile);

    fprintf(out,
            "Self weights; the baseline is scaled by %.3g, and changes within sampling noise are "
            "left out.\n%*s %*s %*s  function\n",
            scale, FIGURE_COLUMNS, "change", FIGURE_COLUMNS, "baseline", FIGURE_COLUMNS, "now");
    for (guint i = 0; i < MIN(rows->len, limit); i++) {
        const struct function_change *row = &g_array_index(rows, struct function_change, i);
        write_weight(out, profile, row->change);
        write_weight(out, profile, row->function.self.base * scale);
        write_weight(out, profile, row->function.self.weight);
        write_name(out, profile, row->function.frame);
    }
    return rows->len;
}

int write_text(const struct profile *profile, const struct selection *selection, FILE *out,
               struct error *error)
{
    g_autofree char *summary = figure_summary(profile);
    g_autofree char *safe = escape_terminal(summary);
    guint limit = selection->limit ?: DEFAULT_ROWS;

    fprintf(out, "%s\n", safe);
    guint count = (profile->info.is_diff ? write_changes : write_functions)(out, profile, limit);
    if (count > limit)
        fprintf(out, "and %u more; `limit` sets the number of rows\n", count - limit);
    return 0;
}
