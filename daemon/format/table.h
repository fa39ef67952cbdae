/* Aligned tables and sentences for a terminal. All text may be users': what could drive the
 * terminal or reorder a line becomes a space. */
#pragma once

#include <glib.h>
#include <stdio.h>

enum table_align {
    TABLE_RIGHT,
    TABLE_LEFT /* and, except in the last column, cut if it is very long */
};

struct table_column {
    const char *heading;
    enum table_align align;
};

struct table;

/* `columns` ends with a NULL heading. */
struct table *table_new(const struct table_column *columns);
void table_free(struct table *table);
typedef struct table Table;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Only before the first cell. */
void table_add_column(struct table *table, struct table_column column);

/* Each adds the next cell. Cells fill the rows from left to right. */
G_GNUC_PRINTF(2, 3) void table_cell(struct table *table, const char *format, ...);
void table_cell_take(struct table *table, char *text); /* frees `text` */
void table_cell_count(struct table *table, double count);
void table_cell_ns(struct table *table, double time_ns);
void table_cell_percent(struct table *table, double part, double whole);

/* An indented line under the last row. It widens no column. */
G_GNUC_PRINTF(2, 3) void table_detail(struct table *table, const char *format, ...);

/* Writes the headings, the rows, and how many rows were `omitted`. Without rows it writes the
 * sentence `empty` alone. */
void table_write(const struct table *table, size_t omitted, const char *empty, FILE *out);

/* One line outside any table. */
G_GNUC_PRINTF(2, 3) void table_write_line(FILE *out, const char *format, ...);
