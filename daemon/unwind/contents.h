/* What all files with the same bytes share: their unwind rows, and the symbols found in them. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

#include "symbols/symbolizer.h"
#include "unwind/row_table.h"
#include "unwind/walk_maps.h"

struct contents;
struct content;

/* `on_answer` is called when rows or symbols have come. */
struct contents *contents_new(struct symbolizer *symbolizer, struct walk_maps *maps,
                              void (*on_answer)(void *data), void *data);
void contents_free(struct contents *contents);

/* `id` is a file_layout's. A content is kept for a while after its last release, since its program
 * may run again. */
struct content *contents_claim(struct contents *contents, uint64_t id);
void content_release(struct content *content);

/* The ID under which BPF's maps hold its rows. */
uint32_t content_table(const struct content *content);

/* Both return NULL for "not yet". `file` is any that has this content. */
const struct row_table *content_rows(struct content *content, struct symbol_file *file);
const GArray *content_symbols(struct content *content, struct symbol_file *file,
                              const char *const *patterns);

void contents_expire(struct contents *contents, uint64_t now_ns);
void contents_report(const struct contents *contents, json_t *status);
