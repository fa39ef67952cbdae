/* Tables line up in a terminal, whatever is in their cells. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "format/table.h"

static const struct table_column columns[] = {
    {"NAME", TABLE_LEFT}, {"TIME"}, {"NOTE", TABLE_LEFT}, {0}};

static void add_row(struct table *table, const char *name, double time_ns, const char *note)
{
    table_cell(table, "%s", name);
    table_cell_ns(table, time_ns);
    table_cell(table, "%s", note);
}

static void expect(const struct table *table, size_t omitted, const char *expected)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    table_write(table, omitted, "Nothing.", out);
    fclose(out);
    assert_string_equal(text, expected);
}

static void columns_line_up_by_the_width_on_screen(void **state)
{
    g_autoptr(Table) table = table_new(columns);
    expect(table, 0, "Nothing.\n");
    add_row(table, "日本語", 1500, "wide");
    table_detail(table, "a detail that widens no column");
    add_row(table, "e\xcc\x81", 2e9, "");
    expect(table, 3,
           "NAME      TIME  NOTE\n"
           "日本語  1.5 µs  wide\n"
           "    a detail that widens no column\n"
           "e\xcc\x81          2 s\n"
           "and 3 more; `limit` sets the number of rows\n");
}

static void names_cannot_drive_the_terminal(void **state)
{
    const char right_to_left[] = {'a', '\xe2', '\x80', '\xae', 'z', 0};
    g_autoptr(Table) table = table_new(columns);
    add_row(table, "\033[2J\n", 0, "x\xc2\x9bK\xff");
    add_row(table, right_to_left, 0, "%s");
    table_detail(table, "%s", "\rover");
    expect(table, 0,
           "NAME   TIME  NOTE\n"
           " [2J      0  x K\xef\xbf\xbd\n"
           "a z       0  %s\n"
           "     over\n");
}

static void only_the_last_column_may_be_long(void **state)
{
    g_autofree char *name = g_strnfill(100, 'n');
    g_autofree char *expected =
        g_strdup_printf("%-40s  TIME  NOTE\n%.38s..     0  %s\n", "NAME", name, name);
    g_autoptr(Table) table = table_new(columns);
    add_row(table, name, 0, name);
    expect(table, 0, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_line_up_by_the_width_on_screen),
        cmocka_unit_test(names_cannot_drive_the_terminal),
        cmocka_unit_test(only_the_last_column_may_be_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
