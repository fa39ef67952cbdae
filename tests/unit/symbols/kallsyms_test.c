/* The kernel's symbols, from text as /proc/kallsyms has it. */
#include "symbols/worker/kallsyms.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "fixture.h"

static struct kallsyms *read_text(const char *text)
{
    g_autoptr(FILE) stream = fmemopen((char *)text, strlen(text), "r");

    return kallsyms_read(stream);
}

static void code_is_named_within_its_bounds(void **state)
{
    static const struct {
        uint64_t address;
        const char *name, *module;
    } cases[] = {
        {0xffffffff81000008, "startup_64", ""},
        {0xffffffff81000048, NULL},
        {0xffffffff81000050, "schedule", ""},
        {0xffffffff81000100, NULL},
        {0xffffffff82000000, NULL},
        {0xffffffffc0001010, "xfs_iget", "xfs"},
        {0xffffffffc0000410, "bpf_prog_6deef7357e7b4530_filter", "bpf"},
        {0xffffffffc0800000, NULL},
        {0x1000, NULL},
    };
    struct kallsyms *table =
        read_text("ffffffff81000000 T _stext\n"
                  "ffffffff81000000 T startup_64\n"
                  "ffffffff81000040 T __pfx_schedule\n"
                  "ffffffff81000050 t schedule.isra.0\n"
                  "ffffffff81000100 T _etext\n"
                  "ffffffff82000000 D jiffies\n"
                  "ffffffffc0001000 t xfs_iget\t[xfs]\n"
                  "ffffffffc0000400 t bpf_prog_6deef7357e7b4530_filter\t[bpf]\n");

    assert_false(kallsyms_hidden(table));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct naming naming = {0};

        kallsyms_name(table, cases[i].address, &naming);
        assert_int_equal(naming.count, cases[i].name != NULL);
        if (cases[i].name) {
            assert_string_equal(naming.levels[0].name, cases[i].name);
            assert_string_equal(naming.levels[0].place, cases[i].module);
        }
        naming_clear(&naming);
    }
    kallsyms_free(table);
}

/* Enough for several blocks. Every third is followed by padding, which has no name. */
static void each_of_many_symbols_has_its_first_and_last_byte(void **state)
{
    const unsigned count = 1000;
    const uint64_t base = 0xffffffff81000000;
    g_autoptr(GString) text = g_string_new(NULL);

    for (uint64_t i = count; i-- > 0;) {
        g_string_append_printf(text, "%" PRIx64 " t f%" PRIu64 "\n", base + 64 * i, i);
        if (i % 3 == 0)
            g_string_append_printf(text, "%" PRIx64 " t __pfx_f\n", base + 64 * i + 48);
    }

    struct kallsyms *table = read_text(text->str);

    for (uint64_t offset = 0; offset < UINT64_C(64) * count; offset += offset % 16 ? 1 : 15) {
        const uint64_t i = offset / 64;
        g_autofree char *name = g_strdup_printf("f%" PRIu64, i);
        struct naming naming = {0};

        kallsyms_name(table, base + offset, &naming);
        assert_int_equal(naming.count, i % 3 != 0 || offset % 64 < 48);
        if (naming.count) {
            assert_string_equal(naming.levels[0].name, name);
            assert_int_equal(naming.function_start, base + 64 * i);
        }
        naming_clear(&naming);
    }
    kallsyms_free(table);
}

static void addresses_of_zero_are_recognised_as_hidden(void **state)
{
    struct kallsyms *table = read_text("0000000000000000 T _stext\n0000000000000000 T schedule\n");

    assert_true(kallsyms_hidden(table));
    kallsyms_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_is_named_within_its_bounds),
        cmocka_unit_test(each_of_many_symbols_has_its_first_and_last_byte),
        cmocka_unit_test(addresses_of_zero_are_recognised_as_hidden),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
