/* HotSpot's compressed tables and names, against encoders written from its documentation. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/hotspot/names.h"
#include "runtime/hotspot/slow_path.h"
#include "runtime/hotspot/streams.h"

static void put_unsigned(GByteArray *bytes, uint32_t value, bool avoids_zero)
{
    uint32_t low_count = 192 - avoids_zero;

    for (int i = 0; i < 4 && value >= low_count; i++) {
        value -= low_count;
        g_byte_array_append(bytes, &(uint8_t){192 + value % 64}, 1);
        value /= 64;
    }
    g_byte_array_append(bytes, &(uint8_t){value + avoids_zero}, 1);
}

static void numbers_survive_both_encodings(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);

    for (int i = 0; i < 20000; i++) {
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        uint32_t value = i < 1000 ? (uint32_t)i / 2 : g_rand_int(random) >> (i / 2 % 32);

        put_unsigned(bytes, value, i % 2);

        struct cursor cursor = cursor_over(bytes->data, bytes->len);

        assert_int_equal(stream_unsigned(&cursor, i % 2), value);
        assert_int_equal(cursor.position, bytes->len);
    }
}

static void a_line_is_that_of_the_nearest_entry_before(void **state)
{
    /* (0, 100) by escape, (4, 101), (35, 107), then back to (10, 90) by escape. */
    const uint8_t table[] = {0xff, 0, 200, 0, 4 << 3 | 1, 31 << 3 | 6, 0xff, 49, 33, 0, 0x09};
    g_autoptr(GArray) lines = line_table_decode(cursor_over(table, sizeof(table)), false);
    g_autoptr(GArray) cut = line_table_decode(cursor_over(table, 3), false);

    assert_int_equal(lines->len, 4);
    assert_int_equal(line_table_find(lines, 3), 100);
    assert_int_equal(line_table_find(lines, 4), 101);
    assert_int_equal(line_table_find(lines, 34), 90);
    assert_int_equal(line_table_find(lines, 500), 107);
    assert_int_equal(line_table_find(cut, 0), 0);
}

static struct scope_table decode(const int32_t (*descriptors)[2], size_t count,
                                 const uint8_t *scopes, size_t scope_bytes)
{
    return scope_table_decode(&(struct scope_source){
        .descriptors = cursor_over(descriptors, count * sizeof(*descriptors)),
        .scopes = cursor_over(scopes, scope_bytes),
        .descriptor_bytes = sizeof(*descriptors),
        .scope_field = 4,
    });
}

static void code_belongs_to_the_next_site_and_its_callers(void **state)
{
    const uint8_t scopes[] = {0xff, /* 1: */ 0, 1, 8, /* 4: */ 1, 2, 0, /* 7: */ 4, 3, 21};
    const int32_t descriptors[][2] = {{-1, 0}, {16, 1}, {40, 7}, {64, 4}, {999, 0}};
    struct scope_table table = decode(descriptors, 5, scopes, sizeof(scopes));
    const struct code_scope *chain[SCOPE_MAX_DEPTH];

    assert_int_equal(table.scopes->len, 3);
    assert_int_equal(scope_table_chain(&table, scope_table_find(&table, 16), chain), 1);
    assert_int_equal(scope_table_chain(&table, scope_table_find(&table, 65), chain), 0);
    assert_int_equal(scope_table_chain(&table, scope_table_find(&table, 17), chain), 3);
    for (uint32_t i = 0; i < 3; i++) {
        assert_int_equal(chain[i]->method_index, i + 1);
        assert_int_equal(chain[i]->bytecode_index, ((const int[]){7, 0, 20})[i]);
    }
    scope_table_clear(&table);
}

static void a_scope_that_calls_itself_ends_the_table(void **state)
{
    const uint8_t scopes[] = {0xff, 0, 1, 1, /* 4: */ 4, 1, 1};
    const int32_t descriptors[][2] = {{8, 1}, {16, 4}, {24, 1}};
    struct scope_table table = decode(descriptors, 3, scopes, sizeof(scopes));

    assert_int_equal(table.sites->len, 1);
    scope_table_clear(&table);
}

static void types_read_as_in_java_source(void **state)
{
    const char *const cases[][2] = {
        {"java/lang/String", "java.lang.String"},
        {"[B", "byte[]"},
        {"[[Z", "boolean[][]"},
        {"[Ljava/util/HashMap$Node;", "java.util.HashMap$Node[]"},
        {"B", "B"},
        {"List", "List"},
        {"a/B$$Lambda$14", "a.B$$Lambda"},
        {"a/B$$Lambda$14+0x0000000800c01200", "a.B$$Lambda"},
        {"[La/B$$Lambda+0x00007f3c8c001200;", "a.B$$Lambda[]"},
        {"java/lang/invoke/LambdaForm$MH+0x800000001", "java.lang.invoke.LambdaForm$MH"},
        {"a/B$$Lambda$Named", "a.B$$Lambda$Named"},
        {"a/Outer$1", "a.Outer$1"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = java_type_name(cases[i][0]);

        assert_string_equal(name, cases[i][1]);
    }
}

static void text_becomes_valid_utf8(void **state)
{
    const uint8_t modified[] = "\xc3\xa9\xed\xa0\xbd\xed\xba\x80\xc0\x80\xed\xa0\xbd.\xe7";
    g_autofree char *symbol = java_text_from_modified_utf8(modified, sizeof(modified) - 1);
    g_autofree char *latin = java_text_from_latin1((const uint8_t *)"caf\xe9", 4);

    assert_string_equal(symbol, "é🚀\ufffd\ufffd.\ufffd");
    assert_string_equal(latin, "café");
}

static void an_allocations_fast_path_leads_to_its_slow_one(void **state)
{
    static const char code[] = "\x4d\x3b\x97\x18\x01\x00\x00"     /* 00: cmp r10, [r15 + 0x118] */
                               "\x73\x77"                         /* 07: jae 0x80 */
                               "\x49\x3b\xbf\x18\x01\x00\x00"     /* 09: cmp rdi, [r15 + 0x118] */
                               "\x66\x90\x0f\x87\xe8\x00\x00\x00" /* 10: nop; ja 0x100 */
                               "\x4d\x3b\x97\x18\x01\x00\x00"     /* 18: cmp r10, [r15 + 0x118] */
                               "\x0f\x82\xdb\x0f\x00\x00"         /* 1f: jb 0x1000 */
                               "\x49\x3b\xa7\x40\x03\x00\x00"     /* 25: cmp rsp, [r15 + 0x340] */
                               "\x77\x10"                         /* 2c: ja */
                               "\x4d\x3b\x97\x18\x01\x00\x00\x0f\x83\x01";
    g_autoptr(GArray) paths = slow_paths_list(cursor_over(code, sizeof(code) - 1), 0x118);

    assert_int_equal(paths->len, 3);
    assert_int_equal(slow_paths_find(paths, 0x05), 0x05);
    assert_int_equal(slow_paths_find(paths, 0x0c), 0x80);
    assert_int_equal(slow_paths_find(paths, 0x40), 0x100);
    assert_int_equal(slow_paths_find(paths, 0x800), 0x800);
    assert_int_equal(slow_paths_find(paths, 0x1040), 0x25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_survive_both_encodings),
        cmocka_unit_test(a_line_is_that_of_the_nearest_entry_before),
        cmocka_unit_test(code_belongs_to_the_next_site_and_its_callers),
        cmocka_unit_test(a_scope_that_calls_itself_ends_the_table),
        cmocka_unit_test(an_allocations_fast_path_leads_to_its_slow_one),
        cmocka_unit_test(types_read_as_in_java_source),
        cmocka_unit_test(text_becomes_valid_utf8),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
