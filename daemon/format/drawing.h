/* What every standalone SVG shares: the document's frame, themes, fitted text and figures that
 * people can read. */
#pragma once

#include "profile/selection.h"

#include <stdio.h>

enum {
    SVG_FONT_SIZE = 12
};
#define SVG_CHARACTER_WIDTH 7.25 /* of the monospace font, at SVG_FONT_SIZE */

/* Opens a document with its background and title. Text takes the theme's colour; the classes
 * `muted` and `on-box` are for notes and for text on a coloured box. */
void svg_begin(FILE *out, int width, int height, const char *title, enum theme theme);
void svg_end(FILE *out);

/* Returns the text cut with `..` to fit, for g_free(); nothing if under three characters fit. */
char *text_fitted(const char *text, long columns);

/* Writes such text, escaped, for a space of `width` pixels. */
void svg_fitted_text(FILE *out, const char *text, double width);

/* A whole <text> element of such text. `class_name` may be empty. */
void svg_text(FILE *out, double x, double y, double width, const char *class_name,
              const char *text);

/* A rectangle, 0xRRGGBB, with a tooltip. */
void svg_box(FILE *out, double x, double y, double width, double height, uint32_t colour,
             const char *tooltip);

/* Hue in degrees; saturation and lightness from 0 to 1. Returns 0xRRGGBB. */
uint32_t colour_from_hsl(double hue, double saturation, double lightness);
