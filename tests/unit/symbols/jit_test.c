/* Perf maps and jitdump, as they grow, change and go stale. */
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "fixture.h"
#include "symbols/worker/code_map.h"

#define MAP "tmp/perf-7.map"

static struct jit_map *open_map(struct fixture *fixture, uid_t uid)
{
    AUTO_FD root_fd = open(".", O_PATH);

    shell(fixture, "mkdir -p tmp");
    return jit_map_open(fixture->symbolizer,
                        &(struct jit_source){root_fd, 7, uid, clock_unix_ns() - NS_PER_MINUTE});
}

static const struct frame *frame_then(struct fixture *fixture, struct jit_map *map,
                                      uint64_t address, uint64_t time_ns)
{
    const struct frame_chain *chain;

    while (!(chain = jit_map_name(map, address, time_ns)))
        run_loop(fixture);
    return chain->frames[0];
}

static const char *name_now(struct fixture *fixture, struct jit_map *map, uint64_t address)
{
    return frame_then(fixture, map, address, clock_monotonic_ns())->name;
}

static void later_entries_override_from_then_on(void **state)
{
    struct jit_map *map = open_map(*state, getuid());

    assert_string_equal(name_now(*state, map, 0x1010), "[anonymous]");
    shell(*state, "echo '1000 100 first' > " MAP);
    assert_string_equal(name_now(*state, map, 0x1010), "first");
    assert_string_equal(name_now(*state, map, 0x1100), "[anonymous]");
    shell(*state, "printf '1008 10 second name\\n2000 10 hal' >> " MAP);
    assert_string_equal(name_now(*state, map, 0x1010), "second name");
    assert_string_equal(name_now(*state, map, 0x1018), "first");
    assert_string_equal(name_now(*state, map, 0x2000), "[anonymous]");
    shell(*state, "echo f >> " MAP);
    assert_string_equal(name_now(*state, map, 0x2000), "half");
    jit_map_free(map);
}

static void a_map_that_is_truncated_rewritten_or_replaced_is_read_afresh(void **state)
{
    static const char *const changes[][2] = {
        {"printf '1000 10 first\\n2000 10 gone\\n' > " MAP, "first"},
        {"echo '1000 10 short' > " MAP, "short"},
        {"echo '1000 10 rewritten, and longer than it ever was' > " MAP,
         "rewritten, and longer than it ever was"},
        {"echo '1000 10 replaced' > new; mv new " MAP, "replaced"},
        {"rm " MAP, "replaced"},
    };
    struct jit_map *map = open_map(*state, getuid());

    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        shell(*state, "%s", changes[i][0]);
        assert_string_equal(name_now(*state, map, 0x1000), changes[i][1]);
        assert_string_equal(name_now(*state, map, 0x2000), i == 0 ? "gone" : "[anonymous]");
    }
    jit_map_free(map);
}

static void every_spelling_of_a_line_is_read(void **state)
{
    struct jit_map *map = open_map(*state, getuid());

    write_file(MAP, "\xef\xbb\xbf"
                    "1000 10 after a mark\r\n\r\na title\n0x2A00 0x10\tjcmd's way\n"
                    "3000 10 JS:*render /srv/app.js:12:3\n4000 10 JS:~ /srv/app.js:1:1\n"
                    "5000 10 bad \xff byte\nffffffffffffffff 10 wraps\n6000 10\n");
    shell(*state, "(head -c 200000 /dev/zero; echo '7000 10 in a long line'; echo '8000 1 next')"
                  ">> " MAP);
    assert_string_equal(name_now(*state, map, 0x1000), "after a mark");
    assert_string_equal(name_now(*state, map, 0x2a0f), "jcmd's way");
    assert_string_equal(name_now(*state, map, 0x3000), "render");
    assert_int_equal(frame_then(*state, map, 0x3000, 1)->first_line, 12);
    assert_int_equal(frame_then(*state, map, 0x3000, 1)->category, CATEGORY_APP);
    assert_int_equal(frame_then(*state, map, 0x3000, 1)->tier, TIER_OPTIMIZED);
    assert_string_equal(name_now(*state, map, 0x4000), "(anonymous)");
    assert_string_equal(name_now(*state, map, 0x5000), "bad \xef\xbf\xbd byte");
    assert_string_equal(name_now(*state, map, 0x6000), "[anonymous]");
    assert_string_equal(name_now(*state, map, 0x7000), "[anonymous]");
    assert_string_equal(name_now(*state, map, 0x8000), "next");
    jit_map_free(map);
}

static void a_map_that_the_process_did_not_write_is_ignored(void **state)
{
    static const char *const setups[] = {
        "cp planted " MAP "; touch -d '1 hour ago' " MAP,
        "ln planted " MAP,
        "ln -s /planted " MAP,
        "mkfifo " MAP,
        "cp planted " MAP "; [ $(id -u) != 0 ] || chown 4321 " MAP,
    };

    write_file("planted", "1000 10 planted\n");
    for (size_t i = 0; i < G_N_ELEMENTS(setups); i++) {
        const bool is_third_user = i + 1 == G_N_ELEMENTS(setups);

        shell(*state, "rm -rf tmp; mkdir tmp; %s", setups[i]);

        struct jit_map *map = open_map(*state, getuid() + is_third_user);

        assert_string_equal(name_now(*state, map, 0x1000), "[anonymous]");
        jit_map_free(map);
    }
    assert_int_equal(counter(*state, "jit_maps_ignored"), 3);
}

static void put(int fd, const void *bytes, size_t size_bytes)
{
    assert_int_equal(write(fd, bytes, size_bytes), size_bytes);
}

static void put_load(int fd, uint64_t time_ns, uint64_t address, const char name[8])
{
    put(fd, (uint32_t[]){0, 56 + 8 + 16}, 8);
    put(fd, (uint64_t[]){time_ns, 7, address, address, 16, 1}, 48);
    put(fd, name, 8);
    put(fd, (uint8_t[16]){0}, 16);
}

static void a_jitdump_names_code_as_of_each_sample(void **state)
{
    struct jit_map *map = open_map(*state, getuid());
    AUTO_FD fd = open("jit-7.dump", O_RDWR | O_CREAT, 0600);

    put(fd, (uint32_t[10]){0x4a695444, 1, 40, 62, 0, 7}, 40);
    put_load(fd, 100, 0x1000, "first\0\0");
    put(fd, (uint32_t[]){2, 24, 150, 0, 0, 0}, 24); /* of a type that names nothing */
    put_load(fd, 200, 0x1000, "second\0");
    put(fd, (uint32_t[]){1, 64}, 8);
    put(fd, (uint64_t[]){300, 7, 0x2000, 0x1000, 0x2000, 16, 1}, 56);
    put(fd, (uint32_t[]){0, 80, 400, 0}, 16); /* half written */
    jit_map_use_dump(map, fd);
    for (uint64_t time_ns = 450; time_ns > 100; time_ns -= 100)
        assert_null(jit_map_name(map, 0x1008, time_ns));
    assert_string_equal(frame_then(*state, map, 0x1008, 150)->name, "first");
    assert_string_equal(frame_then(*state, map, 0x1008, 250)->name, "second");
    assert_string_equal(frame_then(*state, map, 0x2008, 500)->name, "second");
    jit_map_free(map);
}

static void a_map_may_be_freed_with_questions_open(void **state)
{
    struct jit_map *map = open_map(*state, getuid());

    write_file(MAP, "1000 10 name\n");
    assert_null(jit_map_name(map, 0x1000, 1));
    run_loop(*state);
    assert_null(jit_map_name(map, 0x1001, 1));
    jit_map_free(map);
    while (counter(*state, "names_asked") < 2)
        run_loop(*state);
}

static void ranges_agree_with_painting_them_byte_by_byte(void **state)
{
    enum {
        SPACE = 512
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    struct code_map *map = code_map_new(SPACE);
    uint64_t painted[SPACE] = {0};

    for (uint64_t round = 1; round < 500; round++) {
        const int start = g_rand_int_range(random, 0, SPACE - 64);
        const int end = start + g_rand_int_range(random, 0, 64);

        code_map_add(map, (struct jit_range){start, end, round});
        for (int i = 0; i < SPACE; i++) {
            const struct jit_range *found = code_map_find(map, i);

            painted[i] = i >= start && i < end ? round : painted[i];
            assert_int_equal(found ? found->name_offset : 0, painted[i]);
        }
    }
    code_map_free(map);
}

static void past_the_bound_the_oldest_ranges_go(void **state)
{
    struct code_map *map = code_map_new(100);

    for (uint64_t i = 1; i <= 1000; i++)
        code_map_add(map, (struct jit_range){5000 - i, 5001 - i, i});
    for (uint64_t i = 1; i <= 900; i++)
        assert_null(code_map_find(map, 5000 - i));
    for (uint64_t i = 930; i <= 1000; i++)
        assert_non_null(code_map_find(map, 5000 - i));
    code_map_free(map);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(later_entries_override_from_then_on),
        FIXTURE_TEST(a_map_that_is_truncated_rewritten_or_replaced_is_read_afresh),
        FIXTURE_TEST(every_spelling_of_a_line_is_read),
        FIXTURE_TEST(a_map_that_the_process_did_not_write_is_ignored),
        FIXTURE_TEST(a_jitdump_names_code_as_of_each_sample),
        FIXTURE_TEST(a_map_may_be_freed_with_questions_open),
        cmocka_unit_test(ranges_agree_with_painting_them_byte_by_byte),
        cmocka_unit_test(past_the_bound_the_oldest_ranges_go),
    };

    fixture_serve_if_worker(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
