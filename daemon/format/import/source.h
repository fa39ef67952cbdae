/* Streams the bytes of an input, after decompressing gzip, converting UTF-16 and dropping a byte
 * order mark. */
#pragma once

#include "base/error.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    SOURCE_MAX_LINE_BYTES = 16 << 20,
    /* Past this many bytes, gzip may not inflate by more than SOURCE_MAX_INFLATION. */
    SOURCE_FREE_INFLATION_BYTES = 64 << 20,
    SOURCE_MAX_INFLATION = 500,
};

struct source;

int source_open(FILE *file, struct source **source, struct error *error);
void source_free(struct source *source);
typedef struct source Source;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* Shows the next bytes without taking them: `wanted` or more, unless the input ends first. They
 * have a NUL after them, and last until the next call. */
int source_peek(struct source *source, size_t wanted, const char **bytes, size_t *size,
                struct error *error);

/* Takes bytes that source_peek() showed. */
void source_skip(struct source *source, size_t size);

/* Takes a line, without its ending or trailing blanks. Yields 1, or 0 at the end. The caller may
 * change the text, which lasts until the next call. */
int source_line(struct source *source, char **line, struct error *error);

/* The number, from 1, of the line that was taken last. */
size_t source_line_number(const struct source *source);
