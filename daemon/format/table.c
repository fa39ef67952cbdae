/* Keeps a table's cells until the width of each column is known, and then writes them. */
#include "format/table.h"

#include <stdbool.h>

#include "format/figures.h"

#define COLUMN_GAP "  "
#define DETAIL_INDENT "    "
#define CUT_MARK ".."

enum {
    MAX_TEXT_WIDTH = 40
};

struct column_layout {
    enum table_align align;
    size_t width;
};

struct cell {
    char *text;
    GString *details; /* whole lines to write after this cell's row, or NULL */
};

struct table {
    GArray *columns; /* struct column_layout */
    GArray *cells;   /* struct cell, row after row; the first row has the headings */
};

/* Format characters include those that turn the direction of the text around them. */
static bool is_unsafe(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CONTROL || type == G_UNICODE_FORMAT ||
           type == G_UNICODE_LINE_SEPARATOR || type == G_UNICODE_PARAGRAPH_SEPARATOR;
}

static char *safe_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *safe = g_string_new("");
    for (const char *at = valid; *at; at = g_utf8_next_char(at))
        g_string_append_unichar(safe, is_unsafe(g_utf8_get_char(at)) ? ' ' : g_utf8_get_char(at));
    return g_string_free(safe, false);
}

static size_t character_width(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    return g_unichar_iszerowidth(character) ? 0 : 1 + !!g_unichar_iswide(character);
}

static size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

static char *cut_text(const char *text, size_t most)
{
    if (text_width(text) <= most)
        return g_strdup(text);
    const char *end = text;
    for (size_t width = strlen(CUT_MARK); (width += character_width(end)) <= most;)
        end = g_utf8_next_char(end);
    return g_strdup_printf("%.*s" CUT_MARK, (int)(end - text), text);
}

static void clear_cell(void *data)
{
    struct cell *cell = data;
    g_free(cell->text);
    if (cell->details)
        g_string_free(cell->details, true);
}

struct table *table_new(const struct table_column *columns)
{
    struct table *table = g_new(struct table, 1);
    table->columns = g_array_new(false, false, sizeof(struct column_layout));
    table->cells = g_array_new(false, false, sizeof(struct cell));
    g_array_set_clear_func(table->cells, clear_cell);
    for (; columns->heading; columns++)
        table_add_column(table, *columns);
    return table;
}

void table_free(struct table *table)
{
    g_array_unref(table->columns);
    g_array_unref(table->cells);
    g_free(table);
}

void table_add_column(struct table *table, struct table_column column)
{
    g_array_append_vals(table->columns, &(struct column_layout){column.align}, 1);
    table_cell(table, "%s", column.heading);
}

void table_cell_take(struct table *table, char *text)
{
    struct column_layout *column = &g_array_index(table->columns, struct column_layout,
                                                  table->cells->len % table->columns->len);
    struct cell cell = {safe_text(text)};
    column->width = MAX(column->width, MIN(text_width(cell.text), MAX_TEXT_WIDTH));
    g_array_append_val(table->cells, cell);
    g_free(text);
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    table_cell_take(table, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void table_cell_count(struct table *table, double count)
{
    table_cell(table, "%.0f", count);
}

void table_cell_ns(struct table *table, double time_ns)
{
    table_cell_take(table, time_ns == 0 ? g_strdup("0") : figure_nanoseconds(time_ns));
}

void table_cell_percent(struct table *table, double part, double whole)
{
    table_cell_take(table,
                    whole > 0 ? g_strdup_printf("%.1f%%", 100 * part / whole) : g_strdup("-"));
}

void table_detail(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = safe_text(text);
    struct cell *last = &g_array_index(table->cells, struct cell, table->cells->len - 1);
    last->details = last->details ?: g_string_new("");
    g_string_append_printf(last->details, DETAIL_INDENT "%s\n", safe);
}

static void write_row(const struct table *table, const struct cell *cells, FILE *out)
{
    g_autoptr(GString) line = g_string_new("");
    guint last = table->columns->len - 1;
    for (guint i = 0; i <= last; i++) {
        const struct column_layout *column =
            &g_array_index(table->columns, struct column_layout, i);
        bool is_left = column->align == TABLE_LEFT;
        g_autofree char *text =
            cut_text(cells[i].text, is_left && i == last ? SIZE_MAX : column->width);
        int padding = (int)(column->width - MIN(text_width(text), column->width));
        g_string_append_printf(line, "%*s%s%*s" COLUMN_GAP, is_left ? 0 : padding, "", text,
                               is_left ? padding : 0, "");
    }
    fprintf(out, "%s\n%s", g_strchomp(line->str),
            cells[last].details ? cells[last].details->str : "");
}

void table_write(const struct table *table, size_t omitted, const char *empty, FILE *out)
{
    guint columns = table->columns->len;
    g_assert(table->cells->len % columns == 0);
    if (table->cells->len == columns) {
        table_write_line(out, "%s", empty);
        return;
    }
    for (guint first = 0; first < table->cells->len; first += columns)
        write_row(table, &g_array_index(table->cells, struct cell, first), out);
    if (omitted)
        fprintf(out, "and %zu more; `limit` sets the number of rows\n", omitted);
}

void table_write_line(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = safe_text(text);
    fprintf(out, "%s\n", safe);
}
