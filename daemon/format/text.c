/* Writes a table of the hottest functions or, for a diff, of the largest changes. */
#include "format/change_table.h"
#include "format/escape.h"
#include "format/figures.h"
#include "format/writers.h"
#include "profile/changes.h"
#include "profile/frame_text.h"

#include <math.h>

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

static void write_share(FILE *out, const struct profile *profile, double weight, double total)
{
    fprintf(out, "%6.2f%% ", 100 * weight / total);
    write_weight(out, profile, weight);
}

static void write_name(FILE *out, const char *name)
{
    g_autofree char *safe = escape_terminal(name);

    fprintf(out, " %s\n", safe);
}

static guint write_functions(FILE *out, const struct profile *profile, enum row_order order,
                             guint limit)
{
    g_autoptr(GArray) rows = profile_functions(profile);
    double total = profile_total(profile).weight;

    functions_sort(rows, order);
    if (order == ORDER_OWN)
        fprintf(out, "%7s %*s ", "own%", FIGURE_COLUMNS, "own");
    fprintf(out, "%7s %*s %7s %*s  function\n", "self%", FIGURE_COLUMNS, "self", "total%",
            FIGURE_COLUMNS, "total");
    for (guint i = 0; i < MIN(rows->len, limit); i++) {
        const struct function_row *row = &g_array_index(rows, struct function_row, i);
        g_autofree char *name = frame_text(profile_frame(profile, row->frame), FRAME_TEXT_ALL);
        if (order == ORDER_OWN)
            write_share(out, profile, row->own.weight, total);
        write_share(out, profile, row->self.weight, total);
        write_share(out, profile, row->total.weight, total);
        write_name(out, name);
    }
    return rows->len;
}

/* Scaling leaves fractions of a sample. */
static double tidy(double weight)
{
    return fabs(weight) >= 10 ? round(weight) : weight;
}

static guint write_changes(FILE *out, const struct profile *profile, guint limit)
{
    g_auto(Changes) changes = profile_changes(profile);
    g_autofree char *scaling = change_table_scaling(profile, &changes);
    struct measure whole = changes.noise.whole;
    /* With equal totals, a share would say the same as a weight. */
    bool has_shares = profile_scale(profile) != SCALE_TOTAL;

    fprintf(out, "%s\n%*s %*s %*s %s function\n", scaling, FIGURE_COLUMNS, "change", FIGURE_COLUMNS,
            "baseline", FIGURE_COLUMNS, "now", has_shares ? " share before    now " : "");
    for (guint i = 0; i < MIN(changes.rows->len, limit); i++) {
        const struct function_change *row = changes_row(&changes, i);
        g_autofree char *name = change_table_name(profile, row);
        write_weight(out, profile, tidy(row->change));
        write_weight(out, profile, tidy(row->cost.base * changes.noise.scale));
        write_weight(out, profile, tidy(row->cost.weight));
        if (has_shares)
            fprintf(out, "%12.1f%% %5.1f%% ", 100 * row->cost.base / (whole.base ?: 1),
                    100 * row->cost.weight / (whole.weight ?: 1));
        write_name(out, name);
    }
    return changes.rows->len;
}

int write_text(const struct profile *profile, const struct selection *selection, FILE *out,
               struct error *error)
{
    g_autofree char *summary = figure_summary(profile);
    g_autofree char *safe = escape_terminal(summary);
    guint limit = selection->limit ?: DEFAULT_ROWS;

    fprintf(out, "%s\n", safe);
    guint count =
        profile->info.is_diff
            ? write_changes(out, profile, limit)
            : write_functions(out, profile, functions_text_order(profile, selection), limit);
    if (count > limit)
        fprintf(out, "and %u more; `limit` sets the number of rows\n", count - limit);
    return 0;
}
