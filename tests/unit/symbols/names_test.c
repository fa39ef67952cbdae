/* Names from each place that binaries keep them, on files made by the real tools. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"
#include "symbols/worker/demangle.h"

#define BUILD_ID "0123456789abcdef0123456789abcdef01234567"
#define BY_BUILD_ID ".build-id/01/23456789abcdef0123456789abcdef01234567.debug"

/* `spot` marks an instruction of the innermost function. */
static const char program[] = "volatile int sink;\n"
                              "static inline __attribute__((always_inline)) void inner(void) {\n"
                              "    __asm__ volatile(\"spot: nop\");\n"
                              "}\n"
                              "static inline __attribute__((always_inline)) void middle(void) {\n"
                              "    sink = 2; inner(); sink = 3;\n"
                              "}\n"
                              "static void hidden(void);\n"
                              "void exported(void) { hidden(); sink = 0; }\n"
                              "static __attribute__((noinline)) void hidden(void) {\n"
                              "    sink = 1; middle(); sink = 4;\n"
                              "}\n"
                              "#include <stdio.h>\n"
                              "FILE *a_type_that_dwz_can_share;\n";

/* Makes full.so, its debug file lib.debug, and the stripped lib.so. Returns the spot. */
static uint64_t build(struct fixture *fixture, const char *compiler, const char *build_id)
{
    write_file("lib.c", program);
    shell(fixture,
          "%s -O1 -g -shared -fPIC -Wl,--build-id=%s lib.c -o full.so;"
          "objcopy --only-keep-debug full.so lib.debug; strip -o lib.so full.so",
          compiler, build_id);
    return address_of(fixture, "full.so", "spot");
}

static void assert_unnamed(struct fixture *fixture, struct symbol_file *file, uint64_t spot)
{
    const uint64_t start = address_of(fixture, "full.so", "hidden");
    g_autofree char *expected = g_strdup_printf("lib.so+0x%" PRIx64, start);
    const struct frame *frame = chain_at(fixture, file, spot)->frames[0];

    assert_string_equal(frame->name, expected);
    assert_int_equal(frame->flags, FRAME_UNNAMED);
    assert_int_equal(frame->offset, start);
    assert_string_equal(frame->build_id, symbol_file_layout(file)->build_id);
}

static void a_stripped_function_is_an_offset_and_not_its_neighbour(void **state)
{
    const uint64_t spot = build(*state, "gcc -fno-toplevel-reorder", "0x" BUILD_ID);
    const uint64_t exported = address_of(*state, "full.so", "exported");
    struct symbol_file *file = open_file(*state, "lib.so");

    assert_true(exported < spot);
    assert_unnamed(*state, file, spot);
    assert_string_equal(names_at(*state, file, exported + 1), "exported");
    assert_string_equal(symbol_file_layout(file)->build_id, BUILD_ID);
}

static void assert_source(struct fixture *fixture, const char *path, uint64_t spot)
{
    static const uint32_t lines[][2] = {{11, 10}, {6, 5}, {3, 2}};
    struct symbol_file *file = open_file(fixture, path);
    g_autofree char *source = g_canonicalize_filename("lib.c", NULL);

    assert_string_equal(names_at(fixture, file, spot), "hidden;middle;inner");
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        const struct frame *frame = chain_at(fixture, file, spot)->frames[i];

        assert_string_equal(frame->file, source);
        assert_int_equal(frame->line, lines[i][0]);
        assert_int_equal(frame->first_line, lines[i][1]);
        assert_int_equal(frame->flags, i > 0 ? FRAME_INLINED : 0);
    }
}

static void dwarf_gives_inlined_frames_and_lines_from_every_toolchain(void **state)
{
    static const char *const compilers[] = {
        "gcc",
        "gcc -gdwarf-4",
        "gcc -gz=zlib",
        "gcc -gz=zlib-gnu",
        "gcc -flto",
        "clang",
        "clang -gdwarf-4",
        "clang -fuse-ld=lld -ffunction-sections",
        "gcc -Wl,--compress-debug-sections=zstd",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        const uint64_t spot = build(*state, compilers[i], "sha1");

        assert_source(*state, shell(*state, "cp full.so %zu.so; echo %zu.so", i, i), spot);
    }
}

static void split_dwarf_is_read_from_its_files_or_their_package(void **state)
{
    static const char *const compilers[] = {"gcc", "gcc -gdwarf-4", "clang", "clang -gdwarf-4"};

    write_file("lib.c", program);
    write_file("first.c", "int first(int n) { return n + 1; }");
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        shell(*state,
              "%s -O2 -g -gsplit-dwarf -fPIC -c first.c lib.c; gcc -shared first.o lib.o -o %zu.so",
              compilers[i], i);

        const uint64_t spot = address_of(*state, shell(*state, "echo %zu.so", i), "spot");

        assert_source(*state, shell(*state, "echo %zu.so", i), spot);
        /* Another byte makes it another file. llvm-dwp 14 cannot pack gcc's DWARF 5. */
        if (i > 0)
            assert_source(
                *state,
                shell(*state,
                      "(cat %zu.so; echo) > p%zu.so; llvm-dwp first.dwo lib.dwo -o p%zu.so.dwp;"
                      "rm lib.dwo; echo p%zu.so",
                      i, i, i, i),
                spot);
    }
}

static void split_dwarf_may_stay_in_the_object_file(void **state)
{
    write_file("lib.c", program);
    shell(*state, "clang -O2 -g -gsplit-dwarf=single -fPIC -c lib.c; gcc -shared lib.o -o lib.so");
    assert_source(*state, "lib.so", address_of(*state, "lib.so", "spot"));
}

static void a_dwo_file_of_another_build_is_not_used(void **state)
{
    write_file("lib.c", program);
    shell(*state, "gcc -O1 -g -gsplit-dwarf -fPIC -c lib.c; gcc -shared lib.o -o lib.so;"
                  "gcc -O1 -g -gsplit-dwarf -fPIC -Dinner=impostor -c lib.c");
    assert_string_equal(
        names_at(*state, open_file(*state, "lib.so"), address_of(*state, "lib.so", "spot")),
        "hidden");
}

static void a_batch_may_need_more_dwo_files_than_a_request_holds(void **state)
{
    enum {
        UNITS = 20
    };
    uint64_t spots[UNITS];

    write_file("lib.c", program);
    shell(*state,
          "for n in $(seq 0 %d); do sed \"s/spot:/spot$n:/; s/exported/exported$n/; "
          "s/^volatile/static &/;"
          "/FILE/d\" lib.c > $n.c; gcc -O1 -g -gsplit-dwarf -fPIC -c $n.c; done; gcc -shared *.o "
          "-o lib.so",
          UNITS - 1);

    struct symbol_file *file = open_file(*state, "lib.so");

    for (size_t i = 0; i < UNITS; i++) {
        spots[i] = address_of(*state, "lib.so", shell(*state, "echo spot%zu", i));
        symbol_file_name(file, spots[i]);
    }
    for (size_t i = 0; i < UNITS; i++)
        assert_string_equal(names_at(*state, file, spots[i]), "hidden;middle;inner");
}

static void long_names_stay_distinct_and_keep_both_ends(void **state)
{
    g_autofree char *half = g_strnfill(10000, 'x');
    g_autofree char *code = g_strdup_printf(
        "void head%s1%stail(void) {} void head%s2%stail(void) {}", half, half, half, half);
    const char *names[2];

    write_file("long.c", code);
    shell(*state, "gcc -shared -fPIC long.c -o long.so");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        names[i] = names_at(*state, open_file(*state, "long.so"),
                            address_of(*state, "long.so", i ? "headx*2x*tail" : "headx*1x*tail"));
        assert_true(g_pattern_match_simple("headxxx*...*...*xxxtail", names[i]));
    }
    assert_string_not_equal(names[0], names[1]);
}

static void a_debuglink_is_followed_to_each_of_its_places(void **state)
{
    static const char *const places[] = {"root/app", "root/app/.debug", "root/usr/lib/debug/app",
                                         "debug/app"};
    const uint64_t spot = build(*state, "gcc", "none");

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        shell(*state,
              "rm -rf root debug; mkdir -p root/app %s; cp lib.debug %s;"
              "objcopy --add-gnu-debuglink=lib.debug lib.so root/app/lib.so",
              places[i], places[i]);
        assert_string_equal(names_at(*state, open_under(*state, "root", "/app/lib.so"), spot),
                            "hidden;middle;inner");
    }
}

static void a_debug_file_with_the_wrong_crc_is_not_used(void **state)
{
    const uint64_t spot = build(*state, "gcc", "none");

    shell(*state, "objcopy --add-gnu-debuglink=lib.debug lib.so; echo >> lib.debug");
    assert_unnamed(*state, open_file(*state, "lib.so"), spot);
    assert_int_equal(counter(*state, "debug_files_mismatched"), 1);
}

static void a_debug_file_of_another_build_gives_way_to_the_right_one(void **state)
{
    build(*state, "gcc -Dhidden=impostor", "sha1");
    shell(*state, "install -D lib.debug debug/" BY_BUILD_ID);

    const uint64_t spot = build(*state, "gcc", "0x" BUILD_ID);

    assert_unnamed(*state, open_file(*state, "lib.so"), spot);
    shell(*state, "install -D lib.debug root/usr/lib/debug/" BY_BUILD_ID "; cp lib.so root");
    assert_string_equal(names_at(*state, open_under(*state, "root", "/lib.so"), spot),
                        "hidden;middle;inner");
}

static void links_in_a_root_stay_inside_it(void **state)
{
    struct fixture *fixture = *state;
    const uint64_t spot = build(fixture, "gcc", "0x" BUILD_ID);

    shell(
        fixture,
        "mkdir -p root/usr/lib/debug/.build-id/01; objcopy --add-gnu-debuglink=lib.debug lib.so "
        "root/lib.so; mkfifo root/lib.debug; ln -s $PWD/lib.debug root/usr/lib/debug/" BY_BUILD_ID);
    assert_unnamed(fixture, open_under(fixture, "root", "/lib.so"), spot);
}

static void a_debug_file_installed_later_is_found_when_the_binary_runs_again(void **state)
{
    struct fixture *fixture = *state;
    const uint64_t spot = build(fixture, "gcc", "0x" BUILD_ID);

    assert_unnamed(fixture, open_file(fixture, "lib.so"), spot);
    symbol_file_unref(g_ptr_array_steal_index(fixture->files, 0));
    shell(fixture, "install -D lib.debug debug/" BY_BUILD_ID);

    struct symbol_file *file = open_file(fixture, "lib.so");

    while (counter(fixture, "debug_files") == 0)
        run_loop(fixture);
    assert_string_equal(names_at(fixture, file, spot), "hidden;middle;inner");
}

static void dwarf_that_dwz_has_shared_out_is_put_together_again(void **state)
{
    const uint64_t spot = build(*state, "gcc", "0x" BUILD_ID);

    shell(*state, "mkdir -p debug/.dwz; cp lib.debug twin.debug;"
                  "dwz -m debug/.dwz/shared -M /usr/lib/debug/.dwz/shared lib.debug twin.debug;"
                  "readelf -S lib.debug 2>&1 | grep -q debugaltlink;"
                  "install -D lib.debug debug/" BY_BUILD_ID);
    assert_source(*state, "lib.so", spot);
}

static void minidebuginfo_is_merged_with_the_dynamic_symbols(void **state)
{
    const uint64_t spot = build(*state, "gcc", "sha1");

    shell(*state, "objcopy -S --keep-symbol=hidden lib.debug mini; xz mini;"
                  "objcopy --add-section .gnu_debugdata=mini.xz lib.so");

    struct symbol_file *file = open_file(*state, "lib.so");

    assert_string_equal(names_at(*state, file, spot), "hidden");
    assert_string_equal(names_at(*state, file, address_of(*state, "full.so", "exported")),
                        "exported");
}

static void stubs_are_named_after_the_function_they_call(void **state)
{
    static const char *const linkers[] = {"gcc", "clang -fuse-ld=lld",
                                          "gcc -fcf-protection -Wl,-z,ibtplt",
                                          "clang -target aarch64-linux-gnu -fuse-ld=lld"};

    write_file("call.c", "void one(void), two(void); void f(void) { one(); two(); }");
    for (size_t i = 0; i < G_N_ELEMENTS(linkers); i++) {
        const char *stub = shell(*state,
                                 "%s -nostdlib -shared -fPIC call.c -o %zu.so;"
                                 "(objdump -d %zu.so || llvm-objdump -d %zu.so) 2>&1 |"
                                 "grep '^0.*<two@plt>'",
                                 linkers[i], i, i, i);
        struct symbol_file *file = open_file(*state, shell(*state, "echo %zu.so", i));

        assert_string_equal(names_at(*state, file, strtoull(stub, NULL, 16) + 4), "two@plt");
    }
}

static void symbols_read_as_their_programmers_wrote_them(void **state)
{
    static const char *const cases[][2] = {
        {"_ZN2ns5Class6methodEiPKc", "ns::Class::method"},
        {"_ZNK2ns5Class6methodEv.cold", "ns::Class::method"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_ZN12_GLOBAL__N_14spinEv", "(anonymous namespace)::spin"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.77",
         "app::main::{{closure}}"},
        {"_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"parse.part.0.constprop.1", "parse"},
        {"main.partition", "main.partition"},
        {"_Znot_mangled", "_Znot_mangled"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = demangle(cases[i][0]);

        assert_string_equal(name, cases[i][1]);
    }
}

static void list_symbols(struct symbol_file *file, const struct elf_symbol *symbols, size_t count,
                         void *text)
{
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%s %" PRIx64 " %" PRIu64 "\n", symbols[i].name,
                               symbols[i].address, symbols[i].size_bytes);
    g_string_append(text, "end");
}

static void symbols_are_found_by_name_and_by_prefix_once_each(void **state)
{
    struct fixture *fixture = *state;
    g_autoptr(GString) found = g_string_new(NULL);
    g_autoptr(GString) cancelled = g_string_new(NULL);
    const char *const patterns[] = {"v8dbg_*", "exact", "absent", NULL};

    write_file("data.c", "int v8dbg_one = 1; long exact = 2, exactly = 3; void absent(void);"
                         "void f(void) { absent(); }");
    shell(fixture, "gcc -shared -fPIC data.c -o data.so");

    struct symbol_file *file = open_file(fixture, "data.so");
    g_autofree char *one =
        g_strdup_printf("v8dbg_one %" PRIx64 " 4\n", address_of(fixture, "data.so", "v8dbg_one"));
    g_autofree char *two =
        g_strdup_printf("exact %" PRIx64 " 8\n", address_of(fixture, "data.so", "exact"));

    symbol_file_find(file, patterns, list_symbols, cancelled);
    symbol_file_find(file, patterns, list_symbols, found);
    symbolizer_cancel(fixture->symbolizer, cancelled);
    while (found->len == 0)
        run_loop(fixture);
    assert_non_null(strstr(found->str, one));
    assert_non_null(strstr(found->str, two));
    assert_int_equal(found->len, strlen(one) + strlen(two) + strlen("end"));
    assert_int_equal(cancelled->len, 0);
}

static void the_vdso_has_names_and_rows(void **state)
{
    struct fixture *fixture = *state;
    struct symbol_file *vdso = symbol_file_open_vdso(fixture->symbolizer);
    g_autoptr(GString) found = g_string_new(NULL);

    g_ptr_array_add(fixture->files, vdso);
    symbol_file_find(vdso, (const char *[]){"__vdso_clock_gettime", "__kernel_clock_gettime", NULL},
                     list_symbols, found);

    g_autoptr(GArray) rows = rows_of(fixture, vdso);

    assert_true(rows->len > 1);
    assert_true(g_str_has_suffix(
        names_at(fixture, vdso, strtoull(strchr(found->str, ' '), NULL, 16)), "clock_gettime"));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_stripped_function_is_an_offset_and_not_its_neighbour),
        FIXTURE_TEST(dwarf_gives_inlined_frames_and_lines_from_every_toolchain),
        FIXTURE_TEST(split_dwarf_is_read_from_its_files_or_their_package),
        FIXTURE_TEST(split_dwarf_may_stay_in_the_object_file),
        FIXTURE_TEST(a_dwo_file_of_another_build_is_not_used),
        FIXTURE_TEST(a_batch_may_need_more_dwo_files_than_a_request_holds),
        FIXTURE_TEST(long_names_stay_distinct_and_keep_both_ends),
        FIXTURE_TEST(a_debuglink_is_followed_to_each_of_its_places),
        FIXTURE_TEST(a_debug_file_with_the_wrong_crc_is_not_used),
        FIXTURE_TEST(a_debug_file_of_another_build_gives_way_to_the_right_one),
        FIXTURE_TEST(links_in_a_root_stay_inside_it),
        FIXTURE_TEST(a_debug_file_installed_later_is_found_when_the_binary_runs_again),
        FIXTURE_TEST(dwarf_that_dwz_has_shared_out_is_put_together_again),
        FIXTURE_TEST(minidebuginfo_is_merged_with_the_dynamic_symbols),
        FIXTURE_TEST(stubs_are_named_after_the_function_they_call),
        cmocka_unit_test(symbols_read_as_their_programmers_wrote_them),
        FIXTURE_TEST(symbols_are_found_by_name_and_by_prefix_once_each),
        FIXTURE_TEST(the_vdso_has_names_and_rows),
    };

    fixture_serve_if_worker(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
