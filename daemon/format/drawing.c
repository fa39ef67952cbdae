/* Writes the shared parts of standalone SVGs: the document, text and boxes. */
#include "format/drawing.h"

#include "format/escape.h"

#include <math.h>

#define LIGHT_STYLE ".page{fill:#fff}text{fill:#1b1f24}.muted{fill:#59636e}"
#define DARK_STYLE ".page{fill:#14171c}text{fill:#e6e9ee}.muted{fill:#9aa4b2}"

void svg_begin(FILE *out, int width, int height, const char *title, enum theme theme)
{
    static const char *const styles[] = {
        [THEME_AUTO] = LIGHT_STYLE "@media(prefers-color-scheme:dark){" DARK_STYLE "}",
        [THEME_DARK] = DARK_STYLE,
        [THEME_LIGHT] = LIGHT_STYLE,
    };

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\">\n"
            "<style>text{font:%dpx 'DejaVu Sans Mono',Menlo,Consolas,monospace}%s"
            ".on-box{fill:#111;pointer-events:none}.title{font-size:16px}</style>\n"
            "<rect class=\"page\" width=\"100%%\" height=\"100%%\"/>\n"
            "<text class=\"title\" x=\"%d\" y=\"24\" text-anchor=\"middle\">",
            width, height, width, height, SVG_FONT_SIZE, styles[theme], width / 2);
    escape_xml(out, title);
    fputs("</text>\n", out);
}

void svg_end(FILE *out)
{
    fputs("</svg>\n", out);
}

char *text_fitted(const char *text, long columns)
{
    if (columns < 3)
        return g_strdup("");
    if (g_utf8_strlen(text, -1) <= columns)
        return g_strdup(text);
    g_autofree char *start = g_utf8_substring(text, 0, columns - 2);
    return g_strconcat(start, "..", NULL);
}

void svg_fitted_text(FILE *out, const char *text, double width)
{
    g_autofree char *fitted = text_fitted(text, (long)(width / SVG_CHARACTER_WIDTH));

    escape_xml(out, fitted);
}

void svg_text(FILE *out, double x, double y, double width, const char *class_name, const char *text)
{
    fprintf(out, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">", class_name, x, y);
    svg_fitted_text(out, text, width);
    fputs("</text>\n", out);
}

void svg_box(FILE *out, double x, double y, double width, double height, uint32_t colour,
             const char *tooltip)
{
    fprintf(out,
            "<rect x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\" fill=\"#%06x\"><title>", x,
            y, width, height, colour);
    escape_xml(out, tooltip);
    fputs("</title></rect>\n", out);
}

/* The formula of CSS Color 4. */
uint32_t colour_from_hsl(double hue, double saturation, double lightness)
{
    static const double phases[] = {0, 8, 4};
    double reach = saturation * fmin(lightness, 1 - lightness);
    uint32_t colour = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(phases); i++) {
        double position = fmod(phases[i] + hue / 30, 12);
        double level = lightness - reach * fmax(-1, fmin(fmin(position - 3, 9 - position), 1));
        colour = colour << 8 | (uint32_t)lround(255 * level);
    }
    return colour;
}
