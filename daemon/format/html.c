/* Writes one offline page: the dashboard's flame graph with its data. The page hides categories,
 * merges tiers and lines, inverts and picks a function by itself, so it gets every stack as it is
 * and is told where to start. */
#include "base/embed.h"
#include "format/change_table.h"
#include "format/escape.h"
#include "format/writers.h"
#include "profile/filter.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MAX_CHANGES = 100
};

EMBED_FILE(offline_script, "ui/offline.js");
EMBED_FILE(offline_style, "ui/offline.css");

static void write_member(FILE *out, const char *name, const char *text)
{
    fprintf(out, "\"%s\":", name);
    escape_json(out, text ?: "");
    putc(',', out);
}

/* As a string of JSON, since Jansson would leave a `</script>` in a name as it is. */
static void write_comparison(FILE *out, struct profile *rows)
{
    /* The page takes time in nanoseconds, whatever unit a file had. */
    rows->info.amount_per_weight = rows->info.ns_per_weight ?: rows->info.amount_per_weight;

    g_auto(Changes) changes = profile_changes(rows);
    json_auto_t *json = json_object();

    change_table_add_json(rows, &changes, MAX_CHANGES, json);
    char *text = json_dumps(json, JSON_COMPACT);
    write_member(out, "comparison", text);
    free(text);
}

static void write_options(FILE *out, const struct selection *selection, struct profile *rows)
{
    static const char *const colours[] = {
        [COLORS_HEAT] = "heat", [COLORS_TIERS] = "tiers", [COLORS_LANGS] = "langs"};
    /* As in 0x, the page starts without V8's own frames. */
    unsigned hidden = (selection_hidden(selection) | 1U << CATEGORY_V8) & ~selection->include;

    fprintf(out, "{\"colors\":\"%s\",\"split_tiers\":%s,", colours[selection->colors],
            selection->split_tiers ? "true" : "false");
    if (selection->theme != THEME_AUTO)
        write_member(out, "theme", selection->theme == THEME_DARK ? "dark" : "light");
    write_member(out, "command", selection->command);
    if (rows)
        write_comparison(out, rows);
    fputs("\"start\":{", out);
    write_member(out, "function", selection->function);
    write_member(out, "function_id", selection->function_id);
    fprintf(out, "\"invert\":%d,\"collapse\":%d,\"lines\":%d},\"exclude\":", selection->invert,
            selection->collapse, selection->lines);
    write_category_list(out, hidden);
    putc('}', out);
}

int write_html(const struct profile *profile, const struct selection *selection, FILE *out,
               struct error *error)
{
    struct selection whole = *selection;
    /* The two sides of a diff may number their lines differently. */
    unsigned keep =
        KEEP_TIERS | KEEP_HIDDEN | KEEP_FUNCTIONS | (profile->info.is_diff ? 0 : KEEP_SOURCE);

    whole.invert = whole.collapse = false;
    whole.function = whole.function_id = NULL;
    g_autoptr(Profile) stacks = profile_filter(profile, &whole, keep, error);
    g_autoptr(Profile) rows =
        stacks && profile->info.is_diff
            ? profile_filter(profile, &whole, KEEP_ROWS | KEEP_FRACTIONS, error)
            : NULL;
    if (!stacks || (profile->info.is_diff && !rows))
        return -EINVAL;

    fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>",
          out);
    escape_xml(out, format_title(stacks, selection));
    fprintf(out,
            "</title>\n<style>%s</style>\n<div id=\"app\"></div>\n"
            "<script type=\"application/json\" id=\"profile\">",
            offline_style);
    int result = write_flat(stacks, selection, out, error);
    fputs("</script>\n<script type=\"application/json\" id=\"options\">", out);
    write_options(out, selection, rows);
    fprintf(out, "</script>\n<script>%s</script>\n</html>\n", offline_script);
    return result;
}
