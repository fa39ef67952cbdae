/* Draws a flame graph as a PNG, with a font that is built in. */
#include "base/embed.h"
#include "format/drawing.h"
#include "format/escape.h"
#include "format/figures.h"
#include "format/layout.h"
#include "format/writers.h"

#include <math.h>
#include <stb/stb_image_write.h>
#include <stb/stb_truetype.h>

EMBED_FILE(font_file, FONT_FILE);

enum {
    MARGIN = 10,
    HEADER = 48,
    ROW_HEIGHT = 17,
    MAX_ROWS = 300,
    CHANNELS = 3
};
#define MIN_BOX_PIXELS 0.5
#define BOX_TEXT_COLOUR 0x111111

struct glyph {
    uint8_t *coverage;
    int width, height, left, top;
};

struct canvas {
    uint8_t *pixels;
    int width;
    int height;
    stbtt_fontinfo font;
    GHashTable *glyphs; /* by their index in the font, which bounds the table */
};

static void glyph_free(gpointer glyph)
{
    stbtt_FreeBitmap(((struct glyph *)glyph)->coverage, NULL);
    g_free(glyph);
}

static const struct glyph *find_glyph(struct canvas *canvas, gunichar character)
{
    int index = stbtt_FindGlyphIndex(&canvas->font, (int)character);
    struct glyph *glyph = g_hash_table_lookup(canvas->glyphs, GINT_TO_POINTER(index));

    if (!glyph) {
        float scale = stbtt_ScaleForMappingEmToPixels(&canvas->font, SVG_FONT_SIZE);
        glyph = g_new0(struct glyph, 1);
        glyph->coverage = stbtt_GetGlyphBitmap(&canvas->font, scale, scale, index, &glyph->width,
                                               &glyph->height, &glyph->left, &glyph->top);
        g_hash_table_insert(canvas->glyphs, GINT_TO_POINTER(index), glyph);
    }
    return glyph;
}

static void blend(struct canvas *canvas, int x, int y, uint32_t colour, unsigned opacity)
{
    if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
        return;
    uint8_t *pixel = canvas->pixels + ((size_t)y * canvas->width + x) * CHANNELS;
    for (int i = 0; i < CHANNELS; i++)
        pixel[i] = ((colour >> (16 - 8 * i) & 0xff) * opacity + pixel[i] * (255 - opacity)) / 255;
}

static void fill(struct canvas *canvas, int x, int y, int width, int height, uint32_t colour)
{
    for (int row = y; row < y + height; row++)
        for (int column = x; column < x + width; column++)
            blend(canvas, column, row, colour, 255);
}

static void draw_text(struct canvas *canvas, int x, int baseline, int width, const char *text,
                      uint32_t colour)
{
    const int advance = (int)SVG_CHARACTER_WIDTH;
    g_autofree char *fitted = text_fitted(text, width / advance);
    g_autofree char *plain = escape_terminal(fitted);

    for (const char *next = plain; *next; next = g_utf8_next_char(next), x += advance) {
        const struct glyph *glyph = find_glyph(canvas, g_utf8_get_char(next));
        for (int i = 0; i < glyph->width * glyph->height; i++)
            blend(canvas, x + glyph->left + i % glyph->width,
                  baseline + glyph->top + i / glyph->width, colour, glyph->coverage[i]);
    }
}

static void draw_boxes(struct canvas *canvas, const struct layout *layout, double total)
{
    double pixels = (canvas->width - 2 * MARGIN) / (total ?: 1);

    for (guint i = 0; i < layout->boxes->len; i++) {
        const struct box *box = &g_array_index(layout->boxes, struct box, i);
        int x = (int)lround(box->start * pixels);
        int width = (int)lround((box->start + box->weight) * pixels) - x;
        int y = canvas->height - MARGIN - (int)(box->depth + 1) * ROW_HEIGHT;
        if (box->depth >= MAX_ROWS)
            continue;
        fill(canvas, MARGIN + x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, box->colour);
        draw_text(canvas, MARGIN + x + 3, y + SVG_FONT_SIZE, width - 4, box->text, BOX_TEXT_COLOUR);
    }
}

static void write_bytes(void *out, void *bytes, int size)
{
    fwrite(bytes, 1, size, out);
}

int write_png(const struct profile *profile, const struct selection *selection, FILE *out,
              struct error *error)
{
    double total = profile_total(profile).weight;
    g_autoptr(Layout) layout =
        layout_new(profile, selection->colors, total * MIN_BOX_PIXELS / selection->width);
    g_autoptr(GHashTable) glyphs = g_hash_table_new_full(NULL, NULL, NULL, glyph_free);
    g_autofree char *summary = figure_summary(profile);
    g_autofree char *note = g_strconcat(
        summary, layout->depth >= MAX_ROWS ? "; the deepest frames are not drawn" : "", NULL);
    int width = (int)selection->width;
    int height = HEADER + (int)MIN(layout->depth + 1, MAX_ROWS) * ROW_HEIGHT + MARGIN;
    g_autofree uint8_t *pixels = g_malloc0_n((size_t)width * height, CHANNELS);
    struct canvas canvas = {.pixels = pixels, .width = width, .height = height, .glyphs = glyphs};
    bool is_dark = selection->theme == THEME_DARK;

    stbtt_InitFont(&canvas.font, (const unsigned char *)font_file, 0);
    fill(&canvas, 0, 0, width, height, is_dark ? 0x14171c : 0xffffff);
    draw_text(&canvas, MARGIN, 20, width - 2 * MARGIN, format_title(profile, selection),
              is_dark ? 0xe6e9ee : 0x1b1f24);
    draw_text(&canvas, MARGIN, 38, width - 2 * MARGIN, note, is_dark ? 0x9aa4b2 : 0x59636e);
    draw_boxes(&canvas, layout, total);
    if (!stbi_write_png_to_func(write_bytes, out, width, height, CHANNELS, pixels, 0))
        return error_set(error, -ENOMEM, "there is not enough memory for the picture");
    return 0;
}
