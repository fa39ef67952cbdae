/* Packs give back what was put in and refuse what is cut short; rows split without loss or bias. */
#include "rig.h"
#include "store/series/pack.h"

static GArray *random_rows(GRand *random, const struct series *series, size_t count)
{
    GArray *rows = series_new_rows(series);

    for (size_t i = 0; i < count; i++) {
        struct row row = {T0 + i * 3 * NS_PER_MS, T0 + (i * 3 + i % 5) * NS_PER_MS, {7, i / 100}};

        row.cells[CELL_NAME] = i; /* This keeps the rows in the order of a pack. */
        for (unsigned cell = CELL_OWN; cell < series->width; cell++)
            row.cells[cell] =
                ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> (cell * 31 % 64);
        g_array_append_vals(rows, &row, 1);
    }
    return rows;
}

static void rows_come_back_as_they_were(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(Packer) packer = {0};

    for (int id = 0; id < SERIES_COUNT; id++) {
        const struct series *series = &series_table[id];
        g_autoptr(GArray) rows = random_rows(random, series, id ? id * id * id : PACK_MAX_ROWS + 1);
        g_autoptr(GPtrArray) packs = pack_encode(&packer, series, rows);
        size_t seen = 0;

        for (guint i = 0; i < packs->len; i++) {
            const GByteArray *pack = packs->pdata[i];
            int count = pack_decode(&packer, series, pack->data, pack->len);
            struct row row;

            for (int index = 0; index < count; index++) {
                pack_row(&packer, series, count, index, &row);
                assert_memory_equal(&row, series_row_at(series, rows, seen++),
                                    series_row_bytes(series));
            }
        }
        assert_int_equal(seen, rows->len);
    }
}

static void a_pack_that_is_cut_short_is_refused(void **state)
{
    const struct series *series = &series_table[SERIES_OFFCPU];
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(GArray) rows = random_rows(random, series, 60);
    g_auto(Packer) packer = {0};
    g_autoptr(GPtrArray) packs = pack_encode(&packer, series, rows);
    const GByteArray *pack = packs->pdata[0];

    for (size_t size = 0; size < pack->len; size++)
        assert_int_equal(pack_decode(&packer, series, pack->data, size), -EUCLEAN);
}

static void no_two_columns_of_a_series_share_an_id(void **state)
{
    for (const struct series *series = series_table; series < series_table + SERIES_COUNT; series++)
        for (unsigned i = 0; i < series->width; i++)
            for (unsigned j = 0; j < i; j++)
                assert_int_not_equal(series->columns[i].id, series->columns[j].id);
}

static void a_missing_column_reads_as_zero_and_an_unknown_one_is_skipped(void **state)
{
    const struct series *written = &series_table[SERIES_TENANCY];
    struct series read = *written;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(GArray) rows = random_rows(random, written, 200);
    g_auto(Packer) packer = {0};
    g_autoptr(GPtrArray) packs = pack_encode(&packer, written, rows);
    const GByteArray *pack = packs->pdata[0];

    read.columns[SPLIT_KEY].id = 999;
    assert_int_equal(pack_decode(&packer, &read, pack->data, pack->len), rows->len);
    for (guint i = 0; i < rows->len; i++) {
        struct row *expected = series_row_at(written, rows, i);
        struct row row;

        expected->cells[SPLIT_KEY] = 0;
        pack_row(&packer, &read, rows->len, i, &row);
        assert_memory_equal(&row, expected, series_row_bytes(written));
    }
}

static void rows_that_count_one_split_in_proportion(void **state)
{
    const struct series *series = &series_table[SERIES_CPU];
    uint64_t early = 0;

    for (uint64_t stack = 0; stack < 10000; stack++) {
        struct row first = {T0, AT(60), {[SAMPLE_STACK] = stack, [SAMPLE_COUNT] = 1}};
        struct row second = first;

        assert_true(row_cut(series, &first, 0, AT(15)));
        assert_true(row_cut(series, &second, AT(15), FOREVER));
        assert_int_equal(first.cells[SAMPLE_COUNT] + second.cells[SAMPLE_COUNT], 1);
        early += first.cells[SAMPLE_COUNT];
    }
    assert_in_range(early, 2350, 2650);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back_as_they_were),
        cmocka_unit_test(a_pack_that_is_cut_short_is_refused),
        cmocka_unit_test(no_two_columns_of_a_series_share_an_id),
        cmocka_unit_test(a_missing_column_reads_as_zero_and_an_unknown_one_is_skipped),
        cmocka_unit_test(rows_that_count_one_split_in_proportion),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
