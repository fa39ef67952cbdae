/* Standalone SVGs, each drawn from the JSON answer of its view. They show the first `limit`
 * threads, and the sum of the others in one more row. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/selection.h"

enum {
    PICTURE_WIDTH = 1200,
    PICTURE_MARGIN = 16,
    PICTURE_ROW = 22,
    PICTURE_BAR = 18
};

void scheduler_draw(const json_t *answer, const struct selection *selection, FILE *out);
void tenancy_draw(const json_t *answer, const struct selection *selection, FILE *out);

/* What the two share. */

/* A new array of the answer's threads and, last, its `rest`. */
json_t *picture_rows(const json_t *answer);

/* Opens the document, with a line on the range and its gaps. Drawing goes on at PICTURE_TOP. */
enum {
    PICTURE_TOP = 66
};
void picture_begin(FILE *out, const json_t *answer, const struct selection *selection,
                   const char *title, int height);

/* `name (tid)`, or `name ×N` for a pool; for g_free(). */
char *picture_thread_label(const json_t *thread);

/* `y` is the top of the row, as for a bar. */
G_GNUC_PRINTF(6, 7)
void picture_text(FILE *out, double x, double y, double width, const char *class_name,
                  const char *format, ...);

/* One segment of a bar, with `text` on it if all of that fits. */
void picture_segment(FILE *out, double x, double y, double width, uint32_t colour, const char *text,
                     const char *tooltip);
