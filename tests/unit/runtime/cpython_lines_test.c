/* CPython's line tables, against what real interpreters make of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "runtime/cpython/lines.h"

enum {
    FIRST_LINE = 10,
    MAX_RUNS = 20
};

#define TABLE(bytes) bytes, sizeof(bytes) - 1

/* One function, with a `for` around a `try`, 300 blank lines, and a `while` around a list and 200
 * more blank lines. The list has 140 items, or 10 in 3.14. Each table is its co_lnotab or
 * co_linetable in 3.8.20, 3.10.22 and 3.14.8, and the runs are from dis.findlinestarts() or
 * co_lines(), with 0 for None. */
static const struct sample {
    unsigned minor;
    const char *table;
    size_t table_bytes;
    uint32_t code_bytes;
    struct {
        uint32_t start_bytes, line;
    } runs[MAX_RUNS];
} samples[] = {
    {8,
     TABLE("\x00\x01\x04\x01\x08\x01\x02\x01\x0c\x01\x10\x01\x14\x7f\x00\x7f\x00\x2f\x06\x01"
           "\xff\x00\x1d\x7f\x00\x4a\x0a\x01"),
     366,
     {{0, 11},
      {4, 12},
      {12, 13},
      {14, 14},
      {26, 15},
      {42, 16},
      {62, 317},
      {68, 318},
      {352, 519},
      {362, 520}}},
    {10,
     TABLE("\x04\x01\x08\x01\x02\x01\x0c\x01\x0e\x01\x0c\x01\x08\x80\x02\xff\x00\x7f\x00\x7f"
           "\x06\x30\xfe\x01\xfe\x00\x38\x00\x00\x7f\x08\x4a\x00\x81\x04\xb5\x00\x7f\x04\x4c"),
     648,
     {{0, 11},
      {4, 12},
      {12, 13},
      {14, 14},
      {26, 15},
      {40, 16},
      {52, 0},
      {60, 15},
      {62, 317},
      {68, 318},
      {632, 519},
      {640, 317},
      {644, 520}}},
    {14,
     TABLE("\x80\x00\xd8\x0c\x0d\x80\x45\xdb\x0d\x0e\x88\x01\xf0\x02\x03\x09\x11\xd8\x0c\x11"
           "\x8d\x4a\x8a\x45\xf1\x05\x00\x0e\x0f\xf7\x62\x09\x00\x0b\x0c\xd8\x0d\x0e\x90\x11"
           "\x90\x51\x98\x11\x98\x51\xd0\x0c\x22\x88\x01\xf0\x52\x06\x00\x09\x0a\x88\x51\x8d"
           "\x06\x8a\x01\xd8\x0b\x10\x80\x4c\xf8\xf4\x73\x0f\x00\x10\x11\xf4\x00\x01\x09\x11"
           "\xdd\x0c\x10\xfb\xf0\x03\x01\x09\x11\xfa"),
     148,
     {{0, 10},
      {2, 11},
      {6, 12},
      {16, 13},
      {18, 14},
      {38, 12},
      {42, 317},
      {58, 318},
      {72, 519},
      {94, 520},
      {98, 0},
      {100, 15},
      {120, 16},
      {132, 0},
      {140, 15},
      {142, 0}}},
};

static uint32_t expected_line(const struct sample *sample, uint32_t offset_bytes)
{
    size_t run = 0;

    while (sample->runs[run + 1].start_bytes && sample->runs[run + 1].start_bytes <= offset_bytes)
        run++;
    return sample->runs[run].line;
}

/* From a copy of the exact size, so that a read past its end is caught. */
static uint32_t line_at(const struct sample *sample, size_t table_bytes, uint32_t offset_bytes)
{
    g_autofree void *table = g_memdup2(sample->table, table_bytes);

    return cpython_line_at(sample->minor, cursor_over(table, table_bytes), FIRST_LINE,
                           offset_bytes);
}

static void every_instruction_has_the_interpreters_line(void **state)
{
    for (const struct sample *sample = samples; sample < samples + G_N_ELEMENTS(samples);
         sample++) {
        for (uint32_t offset = 0; offset < sample->code_bytes; offset += 2)
            assert_int_equal(line_at(sample, sample->table_bytes, offset),
                             expected_line(sample, offset));
    }
}

/* The table of 3.8 does not say where the code ends. */
static void past_the_code_there_is_no_line(void **state)
{
    for (const struct sample *sample = samples; sample < samples + G_N_ELEMENTS(samples);
         sample++) {
        uint32_t line = sample->minor < 10 ? expected_line(sample, sample->code_bytes) : 0;

        assert_int_equal(line_at(sample, sample->table_bytes, sample->code_bytes), line);
        assert_int_equal(line_at(sample, sample->table_bytes, UINT32_MAX), line);
    }
}

static void a_cut_table_gives_the_right_line_or_none(void **state)
{
    for (const struct sample *sample = samples; sample < samples + G_N_ELEMENTS(samples);
         sample++) {
        for (size_t size = 0; sample->minor >= 10 && size < sample->table_bytes; size++) {
            for (uint32_t offset = 0; offset < sample->code_bytes; offset += 2) {
                uint32_t line = line_at(sample, size, offset);

                if (line)
                    assert_int_equal(line, expected_line(sample, offset));
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_has_the_interpreters_line),
        cmocka_unit_test(past_the_code_there_is_no_line),
        cmocka_unit_test(a_cut_table_gives_the_right_line_or_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
