/* One screen of `top`, as text. */
#pragma once

#include <jansson.h>

/* Lays the answers of `processes` and `functions` out in at most `rows` lines of `columns`
 * characters. Names cannot drive the terminal. For g_free(). */
char *top_screen(const json_t *processes, const json_t *functions, int columns, int rows);
