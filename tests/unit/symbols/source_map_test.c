/* Where a source map puts a minified function, and what a damaged one gives. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "symbols/worker/source_map.h"

/* Of a second line `function a(){}b=n=>0`. Its segments are at columns 0, 9 (price), 14 (tax) and
 * 16 (rate), and lead to lines 1, 1, 3 and 3. */
#define MAPPINGS "\"mappings\" : \";AAAA,SAASA,KAEHC,EAAOC\""
#define MAP                                                                                        \
    ")]}'\n{\"sourcesContent\":[\"\\\"names\\\":{[\\ud800\"],\"x\":{\"names\":[]}," MAPPINGS       \
    ",\"sourceRoot\":\"src/\",\"sources\":[\"a.ts\"],\"names\":[\"price\",\"tax\",\"rate\"]}"

static void assert_maps(const char *text, uint64_t address, const char *expected)
{
    AUTO_FD fd = sealed_memory_new(text, strlen(text));
    struct source_map *map = source_map_read(fd);
    struct naming naming = {0};
    const struct named_level *level = &naming.levels[0];

    source_map_name(map, address, &naming);

    g_autofree char *found = naming.count
                                 ? g_strdup_printf("%s %s:%u:%u", level->name, level->place,
                                                   level->first_line, level->line)
                                 : g_strdup("");

    assert_string_equal(found, expected);
    naming_clear(&naming);
    source_map_free(map);
}

static void a_function_has_the_name_before_it_and_not_that_of_its_parameter(void **state)
{
    assert_maps(MAP, source_map_address(2, 11, 1), "price src/a.ts:1:10");
    assert_maps(MAP, source_map_address(2, 17, 1), "tax src/a.ts:3:7");
    assert_maps(MAP, source_map_address(2, 17, 0), " src/a.ts:3:14");
}

static void other_lines_and_damaged_maps_give_nothing(void **state)
{
    assert_maps(MAP, source_map_address(1, 11, 1), "");
    assert_maps(MAP, source_map_address(3, 11, 1), "");
    assert_maps("{\"sources\":[\"a\"],\"mappings\":\"AAAA,S!\"}", source_map_address(1, 1, 0), "");
    assert_maps("{\"sources\":[\"a\"],\"mappings\":\"ACAA\"}", source_map_address(1, 1, 0), "");
    assert_maps("{\"sources\":[\"a\"],\"mappings\":\"AAAA", source_map_address(1, 1, 0), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_has_the_name_before_it_and_not_that_of_its_parameter),
        cmocka_unit_test(other_lines_and_damaged_maps_give_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
