/* What the standalone SVGs of the scheduler and tenancy views share. They show the first `limit`
 * threads, and the sum of the others in one more row. */
#pragma once

#include "view/common/threads.h"

enum {
    PICTURE_WIDTH = 1200,
    PICTURE_MARGIN = 16,
    PICTURE_ROW = 22,
    PICTURE_BAR = 18
};

/* Opens the document, with a line on the range and its gaps. Drawing goes on at PICTURE_TOP. */
enum {
    PICTURE_TOP = 66
};
void picture_begin(FILE *out, const struct answer *answer, const struct threads *threads,
                   int height);

/* `name (tid)`, or `name ×N` for a pool; for g_free(). */
char *picture_thread_label(const struct thread_row *row);

/* `y` is the top of the row, as for a bar. */
G_GNUC_PRINTF(6, 7)
void picture_text(FILE *out, double x, double y, double width, const char *class_name,
                  const char *format, ...);

/* One segment of a bar, with `text` on it if all of that fits. */
void picture_segment(FILE *out, double x, double y, double width, uint32_t colour, const char *text,
                     const char *tooltip);
