/* The tables of frames and stacks in a Firefox profile. Gecko's own format has a row for each entry
 * and a `schema`; the processed format, which the Firefox Profiler and samply save, has an array
 * for each column. See docs-developer/CHANGELOG-formats.md in firefox-devtools/profiler. */
#pragma once

#include "format/import/parser.h"

/* A column's values by row, in either layout. It is empty if the table lacks it. */
GPtrArray *firefox_column(const struct json_value *table, const char *name);
const struct json_value *firefox_cell(const GPtrArray *column, int64_t row); /* or NULL */

/* Those of one process, or of a whole processed profile. */
struct firefox_tables;

struct firefox_tables *firefox_tables_new(struct import *import, const struct json_value *process);
void firefox_tables_free(struct firefox_tables *tables);
typedef struct firefox_tables FirefoxTables;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FirefoxTables, firefox_tables_free)

/* Takes those tables that the thread has for itself. Newer versions share them all. */
void firefox_tables_enter(struct firefox_tables *tables, const struct json_value *thread);

/* Pushes the frames of the stack table's row `index` on `*stack`. */
int firefox_tables_push(struct firefox_tables *tables, const struct json_value *index,
                        uint32_t *stack);
