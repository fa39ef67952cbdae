/* Packing rows loses nothing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "unwind/row_table.h"

enum {
    ROW_COUNT = 5000
};

static void every_address_gets_the_rule_of_the_last_row_before_it(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autofree struct unwind_row *rows = g_new0(struct unwind_row, ROW_COUNT);
    uint64_t next;

    for (uint32_t i = 0, address = 70000; i < ROW_COUNT; i++) {
        rows[i].address = address;
        if (i + 1 < ROW_COUNT)
            rows[i].rule =
                (struct unwind_rule){g_rand_int_range(random, 1, 99), .kind = UNWIND_OFFSET};
        address += g_rand_int_range(random, 1, i % 100 ? 40 : 300000);
    }

    struct row_table *table = row_table_new(rows, ROW_COUNT);

    assert_int_equal(row_table_find(table, 69999, &next)->kind, UNWIND_NONE);
    assert_int_equal(row_table_find(table, UINT64_C(1) << 40, &next)->kind, UNWIND_NONE);
    for (size_t i = 0; i + 1 < ROW_COUNT; i++) {
        uint64_t address = rows[i].address;

        for (; address < rows[i + 1].address; address = next)
            assert_memory_equal(row_table_find(table, address, &next), &rows[i].rule, 16);
        assert_int_equal(address, rows[i + 1].address);
        assert_memory_equal(row_table_find(table, address - 1, &next), &rows[i].rule, 16);
    }
    assert_true(row_table_bytes(table) < (size_t)5 * ROW_COUNT);
    row_table_free(table);
}

static void rules_past_the_limit_end_the_walk(void **state)
{
    enum {
        COUNT = 70000
    };
    g_autofree struct unwind_row *rows = g_new0(struct unwind_row, COUNT);
    uint64_t next;

    for (int i = 0; i < COUNT; i++)
        rows[i] = (struct unwind_row){i, {.cfa_offset = i, .kind = UNWIND_OFFSET}};

    struct row_table *table = row_table_new(rows, COUNT);

    assert_int_equal(row_table_find(table, 60000, &next)->cfa_offset, 60000);
    assert_int_equal(row_table_find(table, COUNT - 1, &next)->kind, UNWIND_UNSUPPORTED);
    row_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_gets_the_rule_of_the_last_row_before_it),
        cmocka_unit_test(rules_past_the_limit_end_the_walk),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
