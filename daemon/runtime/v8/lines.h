/* Where each line of a script starts, and whether its number is enough to tell its functions
 * apart. Positions and columns count UTF-16 units, as V8 and source maps do. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    V8_LINES_MAX = 2 << 20
};

struct v8_lines;

struct v8_place {
    uint32_t line; /* both from 1 */
    uint32_t column;
    bool is_shared;   /* the line seems to define several functions */
    bool is_minified; /* it is very long, or is all the code of a script with a source map */
};

struct v8_lines *v8_lines_new(void);
void v8_lines_free(struct v8_lines *lines);

/* Takes the next piece of the source. `lines` is a struct v8_lines. */
void v8_lines_add(const gunichar2 *units, size_t count, void *lines);

size_t v8_lines_count(const struct v8_lines *lines);
struct v8_place v8_lines_find(const struct v8_lines *lines, uint32_t position);
