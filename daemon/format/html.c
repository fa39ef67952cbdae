/* Writes one offline page: the dashboard's flame graph with its data. The page hides categories
 * and merges tiers by itself, so it gets every frame and is told where to start. */
#include "base/embed.h"
#include "format/escape.h"
#include "format/writers.h"

EMBED_FILE(offline_script, "ui/offline.js");
EMBED_FILE(offline_style, "ui/offline.css");

static void write_options(FILE *out, const struct selection *selection)
{
    static const char *const colours[] = {
        [COLORS_HEAT] = "heat", [COLORS_TIERS] = "tiers", [COLORS_LANGS] = "langs"};
    /* As in 0x, the page starts without V8's own frames. */
    unsigned hidden = (selection_hidden(selection) | 1U << CATEGORY_V8) & ~selection->include;

    fprintf(out, "{\"colors\":\"%s\",\"split_tiers\":%s,", colours[selection->colors],
            selection->split_tiers ? "true" : "false");
    if (selection->theme != THEME_AUTO)
        fprintf(out, "\"theme\":\"%s\",", selection->theme == THEME_DARK ? "dark" : "light");
    fputs("\"exclude\":", out);
    write_category_list(out, hidden);
    putc('}', out);
}

int write_html(const struct profile *profile, const struct selection *selection, FILE *out,
               struct error *error)
{
    fputs("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>",
          out);
    escape_xml(out, format_title(profile, selection));
    fprintf(out,
            "</title>\n<style>%s</style>\n<div id=\"app\"></div>\n"
            "<script type=\"application/json\" id=\"profile\">",
            offline_style);
    int result = write_flat(profile, selection, out, error);
    fputs("</script>\n<script type=\"application/json\" id=\"options\">", out);
    write_options(out, selection);
    fprintf(out, "</script>\n<script>%s</script>\n</html>\n", offline_script);
    return result;
}
