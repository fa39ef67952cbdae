/* Unwind rows, against readelf's reading of libc and against code whose rules are written out. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "fixture.h"

enum {
    RBX = 3,
    RDI = 5,
    RBP = 6,
    RSP = 7,
    R9 = 9,
    X29 = 29,
    X30 = 30,
    SP = 31
};

#define X86 "clang -target x86_64-linux-gnu -fuse-ld=lld -nostdlib"
#define ARM "clang -target aarch64-linux-gnu -fuse-ld=lld -nostdlib"

struct expectation {
    const char *label;
    struct unwind_rule rule;
};

static struct unwind_rule rule_at(const GArray *rows, uint64_t address)
{
    struct unwind_rule rule = {0};

    for (guint i = 0; i < rows->len && g_array_index(rows, struct unwind_row, i).address <= address;
         i++)
        rule = g_array_index(rows, struct unwind_row, i).rule;
    return rule;
}

static void assert_rules(struct fixture *fixture, const char *path, const char *symbols,
                         const struct expectation *expected)
{
    g_autoptr(GArray) rows = rows_of(fixture, open_file(fixture, path));

    for (; expected->label; expected++) {
        struct unwind_rule rule = rule_at(rows, address_of(fixture, symbols, expected->label));

        rule.flags &= ~UNWIND_NO_CALL;
        if (memcmp(&rule, &expected->rule, sizeof(rule)) != 0)
            fail_msg("%s: kind %d, cfa r%d%+d%+d, ra %d, fp %d, bx %d, flags %d, operand %d",
                     expected->label, rule.kind, rule.cfa_register, rule.cfa_offset,
                     rule.cfa_addend, rule.ra_offset, rule.fp_offset, rule.bx_offset, rule.flags,
                     rule.operand);
    }
}

static const char x86_code[] =
    ".globl _start; _start: call f; start_call: hlt\n"
    "f: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
    "pushed: push %rbx; .cfi_def_cfa_register %rbp; .cfi_offset %rbx, -24; .cfi_remember_state\n"
    "framed: nop\n.cfi_def_cfa %rsp, 8; nop; .cfi_restore_state\n"
    "restored: nop\n"
    ".cfi_escape 0x0f, 5, 0x77, 0x28, 0x06, 0x23, 0x08; nop; deref: nop\n"
    ".cfi_escape 0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8; indexed: nop\n"
    ".cfi_escape 0x0f, 3, 0x76, 0x78, 0x06; .cfi_escape 0x10, 6, 2, 0x76, 0; realigned: nop\n"
    ".cfi_escape 0x0f, 2, 0x31, 0x06; strange: nop; .cfi_endproc\n"
    "gap: nop; nop; restorer: mov $15, %rax; syscall\n"
    "vfork: .cfi_startproc; .cfi_def_cfa_offset 0; .cfi_register %rip, %rdi; nop; .cfi_endproc\n"
    "root: .cfi_startproc; .cfi_undefined %rip; nop; .cfi_endproc\n"
    "signal: .cfi_startproc; .cfi_signal_frame; nop; .cfi_endproc\n"
    "plt: .cfi_startproc\n"
    ".cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24, 0x22\n"
    "nop; .cfi_endproc; after: nop\n";

/* cfa_offset, cfa_addend, ra, fp, bx, kind, flags, cfa_register, operand */
static const struct expectation x86_rules[] = {
    {"start_call", {.kind = UNWIND_STOP}},
    {"f", {8, 0, -8, 0, 0, UNWIND_OFFSET, 0, RSP}},
    {"pushed", {16, 0, -8, -16, 0, UNWIND_OFFSET, 0, RSP}},
    {"framed", {16, 0, -8, -16, -24, UNWIND_OFFSET, 0, RBP}},
    {"restored", {16, 0, -8, -16, -24, UNWIND_OFFSET, 0, RBP}},
    {"deref", {40, 8, -8, -16, -24, UNWIND_DEREF, 0, RSP}},
    {"indexed", {8, 8, -8, -16, -24, UNWIND_INDEXED, 0, RSP, R9}},
    {"realigned", {-8, 0, -8, 0, -24, UNWIND_DEREF, UNWIND_FP_FROM_FP, RBP}},
    {"strange", {.kind = UNWIND_UNSUPPORTED}},
    {"gap", {.kind = UNWIND_NONE}},
    {"restorer", {.kind = UNWIND_SIGNAL}},
    {"vfork", {0, 0, 0, 0, 0, UNWIND_OFFSET, UNWIND_RA_IN_REGISTER, RSP, RDI}},
    {"root", {.kind = UNWIND_STOP}},
    {"plt", {8, 0, -8, 0, 0, UNWIND_PLT, 0, RSP, 10}},
    {"after", {.kind = UNWIND_NONE}},
    {0},
};

static void every_shape_of_x86_rule_is_understood(void **state)
{
    write_file("code.s", x86_code);
    shell(*state, X86 " -static -Wl,--eh-frame-hdr code.s -o code");
    assert_rules(*state, "code", "code", x86_rules);
    assert_rules(*state, "code", "code",
                 (struct expectation[]){{"signal", {.kind = UNWIND_SIGNAL}}, {0}});
}

static void a_file_without_section_headers_has_the_same_rows(void **state)
{
    write_file("code.s", x86_code);
    shell(*state, X86 " -static -Wl,--eh-frame-hdr code.s -o code;"
                      "llvm-objcopy --strip-sections code bare");
    assert_rules(*state, "bare", "code", x86_rules);
}

static void debug_frame_in_a_debug_file_gives_the_same_rows(void **state)
{
    write_file("code.s", x86_code);
    shell(*state, "(echo .cfi_sections .debug_frame; cat code.s) > only.s;" X86
                  " -static only.s -o code; llvm-objcopy --only-keep-debug "
                  "--compress-debug-sections code code.debug;"
                  "llvm-objcopy --strip-all --add-gnu-debuglink=code.debug code bare");
    assert_rules(*state, "bare", "code", x86_rules);
}

static void arm64_rules_follow_the_link_register(void **state)
{
    write_file("code.s", "f: .cfi_startproc\nhint 25\n.cfi_negate_ra_state\n"
                         "signed: stp x29, x30, [sp, -32]!\n.cfi_def_cfa_offset 32\n"
                         ".cfi_offset x29, -32\n.cfi_offset x30, -24\n"
                         "saved: mov x29, sp\n.cfi_def_cfa_register x29\n.cfi_offset x19, -16\n"
                         "framed: ret\n.cfi_endproc\nnop\nrestorer: mov x8, 139\nsvc 0\n");
    shell(*state, ARM " -shared code.s -o code");
    assert_rules(*state, "code", "code",
                 (struct expectation[]){
                     {"f", {0, 0, 0, 0, 0, UNWIND_OFFSET, UNWIND_RA_IN_REGISTER, SP, X30}},
                     {"signed", {0, 0, 0, 0, 0, UNWIND_OFFSET, UNWIND_RA_IN_REGISTER, SP, X30}},
                     {"saved", {32, 0, -24, -32, 0, UNWIND_OFFSET, 0, SP}},
                     {"framed", {32, 0, -24, -32, -16, UNWIND_OFFSET, 0, X29}},
                     {"restorer", {.kind = UNWIND_SIGNAL}},
                     {0},
                 });
}

static void the_rows_of_libc_agree_with_readelf(void **state)
{
    const char *libc = shell(*state, "gcc -print-file-name=libc.so.6");
    g_autoptr(GArray) rows = rows_of(*state, open_file(*state, libc));
    const struct unwind_row *row = (const struct unwind_row *)(void *)rows->data;
    const struct unwind_row *last = row + rows->len - 1;
    /* readelf also lists the rule that a function ends with, at the address where it has ended. */
    g_auto(GStrv) lines = g_strsplit(
        shell(*state,
              "readelf -wNF %s | awk '/ CIE/ { end = \"\" } / FDE / { end = substr($NF, 22) }"
              "$2 ~ /^r?sp\\+/ && $NF != \"u\" && $1 \"\" < end { print $1, $2 }' | sort",
              libc),
        "\n", -1);

    assert_true(g_strv_length(lines) > 10000);
    for (char **line = lines; *line; line++) {
        while (row < last && row[1].address <= strtoull(*line, NULL, 16))
            row++;
        if (row->rule.kind == UNWIND_STOP || row->rule.kind == UNWIND_SIGNAL)
            continue;
        if (row->rule.kind != UNWIND_OFFSET ||
            row->rule.cfa_offset != strtol(strchr(*line, '+'), NULL, 10))
            fail_msg("%s: kind %d, offset %d", *line, row->rule.kind, row->rule.cfa_offset);
    }
}

static const char go_program[] = "package main\n"
                                 "//go:noinline\n"
                                 "func leaf() int { return 1 }\n"
                                 "func inlined() int {\n"
                                 "    return leaf() + 1\n"
                                 "}\n"
                                 "func main() {\n"
                                 "    println(inlined())\n"
                                 "}\n";

static void check_go(struct fixture *fixture, const char *settings, const char *flags)
{
    shell(fixture,
          "export %s; go build -ldflags='%s' -o full main.go;"
          "go build -ldflags='%s -s -w' -o bare main.go",
          settings, flags, flags);

    const uint64_t call = strtoull(
        shell(fixture, "llvm-objdump -d --disassemble-symbols=main.main full | grep '<main.leaf>'"),
        NULL, 16);
    struct symbol_file *file = open_file(fixture, "bare");
    g_autoptr(GArray) rows = rows_of(fixture, file);
    const struct unwind_rule rule = rule_at(rows, call);
    const bool is_x86 = symbol_file_layout(file)->machine == EM_X86_64;

    assert_string_equal(names_at(fixture, file, call), "main.main;main.inlined");
    assert_int_equal(chain_at(fixture, file, call)->frames[0]->line, 8);
    assert_int_equal(chain_at(fixture, file, call)->frames[1]->line, 5);
    assert_true(g_str_has_suffix(chain_at(fixture, file, call)->frames[1]->file, "/main.go"));
    assert_int_equal(rule.kind, UNWIND_OFFSET);
    assert_in_range(rule.cfa_offset, 16, 128);
    assert_int_equal(rule.ra_offset, is_x86 ? -8 : -rule.cfa_offset);
    assert_int_equal(rule.fp_offset, rule.ra_offset - 8);
    assert_int_equal(rule_at(rows, address_of(fixture, "full", "main.main")).cfa_offset,
                     is_x86 ? 8 : 0);
    assert_int_equal(rule_at(rows, address_of(fixture, "full", "runtime.goexit.abi0")).kind,
                     UNWIND_STOP);
    assert_int_equal(rule_at(rows, address_of(fixture, "full", "runtime.systemstack.abi0")).kind,
                     is_x86 ? UNWIND_GO_SWITCH : UNWIND_FRAME_POINTER);
}

static void stripped_go_has_names_lines_inlining_and_rows(void **state)
{
    write_file("main.go", go_program);
    check_go(*state, "GOFLAGS=", "");
    check_go(*state, "GOFLAGS=-buildmode=pie", "-linkmode=external");
    check_go(*state, "GOARCH=arm64", "");
}

/* Writes a copy of `bare` whose table has `magic`, and whose moduledata has three more words before
 * `rodata` and `gofunc`, as that of Go 1.27 has. With `scramble`, its functions' records differ
 * too. */
static void imitate_release(struct fixture *fixture, const char *path, const char *magic,
                            bool scramble)
{
    write_file(
        "imitate.py",
        "import struct, sys\n"
        "path, magic, scramble, address, table = sys.argv[1], *(int(n, 16) for n in sys.argv[2:])\n"
        "file = bytearray(open('bare', 'rb').read())\n"
        "count, _, _, names, *_, functions = struct.unpack_from('<8Q', file, table + 8)\n"
        "module = file.index(struct.pack('<2Q', address, address + names))\n"
        "if magic: struct.pack_into('<I', file, table, magic)\n"
        "words = struct.unpack_from('<48Q', file, module)\n"
        "struct.pack_into('<48Q', file, module, *words[:36], 99, words[36], 5, 7, *words[37:45])\n"
        "for i in range(count * scramble):\n"
        "    entry = table + functions + 8 * i\n"
        "    at = table + functions + struct.unpack_from('<I', file, entry + 4)[0]\n"
        "    file[at + 8 : at + 36] = file[at + 4 : at + 32]\n"
        "open(path, 'wb').write(file)\n");
    shell(fixture,
          "python3 imitate.py %s %s %d $(llvm-readelf -SW bare | sed -n 's/.*gopclntab "
          "*PROGBITS//p' |"
          "awk '{ print $1, $2 }')",
          path, magic, scramble);
}

static void a_later_release_of_go_is_read_if_its_tables_make_sense(void **state)
{
    struct fixture *fixture = *state;

    write_file("main.go", go_program);
    shell(fixture, "go build -o full main.go; go build -ldflags='-s -w' -o bare main.go");

    const uint64_t call = strtoull(
        shell(fixture, "llvm-objdump -d --disassemble-symbols=main.main full | grep '<main.leaf>'"),
        NULL, 16);

    imitate_release(fixture, "moved", "0", false);
    assert_string_equal(names_at(fixture, open_file(fixture, "moved"), call),
                        "main.main;main.inlined");
    imitate_release(fixture, "changed", "fffffff2", true);
    assert_int_equal(chain_at(fixture, open_file(fixture, "changed"), call)->frames[0]->flags,
                     FRAME_UNNAMED);
    imitate_release(fixture, "renumbered", "fffffff2", false);
    assert_true(
        g_str_has_prefix(names_at(fixture, open_file(fixture, "renumbered"), call), "main.main"));
}

static void a_mapping_is_placed_by_its_executable_segment(void **state)
{
    /* As lld lays out a small library: every segment starts in the file's first page. */
    const struct file_layout layout = {.segment_count = 3,
                                       .segments = {{0, 0, 0x530, 0x530, PF_R},
                                                    {0x530, 0x1530, 0x100, 0x100, PF_R | PF_X},
                                                    {0x630, 0x2630, 0x800, 0x800, PF_R | PF_W}}};
    uint64_t bias = 0;

    assert_true(file_layout_bias(&layout, 0x7f0000001000, 0x1000, 0, &bias));
    assert_int_equal(bias, 0x7f0000000000);
    assert_false(file_layout_bias(&layout, 0x7f0000001000, 0x1000, 0x1000, &bias));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_shape_of_x86_rule_is_understood),
        FIXTURE_TEST(a_file_without_section_headers_has_the_same_rows),
        FIXTURE_TEST(debug_frame_in_a_debug_file_gives_the_same_rows),
        FIXTURE_TEST(arm64_rules_follow_the_link_register),
        FIXTURE_TEST(the_rows_of_libc_agree_with_readelf),
        FIXTURE_TEST(stripped_go_has_names_lines_inlining_and_rows),
        FIXTURE_TEST(a_later_release_of_go_is_read_if_its_tables_make_sense),
        cmocka_unit_test(a_mapping_is_placed_by_its_executable_segment),
    };

    fixture_serve_if_worker(argc, argv);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
