/* Rules inferred from code are checked against what the compiler wrote for the same code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "symbols/worker/elf_file.h"
#include "symbols/worker/rows.h"
#include "symbols/worker/x86_decode.h"
#include "symbols/worker/x86_rules.h"
#include "unwind/row_table.h"

static struct row_table *table_of(GArray *rows)
{
    struct row_table *table = row_table_new((const void *)rows->data, rows->len);

    g_array_unref(rows);
    return table;
}

static struct row_table *infer(const void *code, size_t size_bytes, uint32_t address)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct unwind_row));

    x86_infer_rules(code, size_bytes, address, rows);
    return table_of(rows);
}

static struct unwind_rule rule_at(const struct row_table *table, uint64_t address)
{
    uint64_t next;

    return *row_table_find(table, address, &next);
}

/* Where one goes by rbp and the other by rsp, both may be right. */
static bool contradicts(struct unwind_rule inferred, struct unwind_rule written)
{
    return inferred.kind != written.kind || (inferred.cfa_register == written.cfa_register &&
                                             inferred.cfa_offset != written.cfa_offset);
}

static void compare_with_compiler(const char *path)
{
    AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    struct section_data text;
    size_t described = 0;
    size_t inferred = 0;
    size_t wrong = 0;

    if (fd < 0)
        skip();

    Elf *elf = elf_file_open(fd);

    assert_true(elf_file_section(elf, ".text", &text));

    struct row_table *truth = table_of(rows_build(elf, NULL));
    struct row_table *guess = infer(text.bytes, text.size_bytes, (uint32_t)text.address);

    g_autoptr(GArray) instructions = x86_decode(text.bytes, text.size_bytes);

    for (guint i = 0; i < instructions->len; i++) {
        struct x86_instruction instruction = g_array_index(instructions, struct x86_instruction, i);
        uint64_t at = text.address + instruction.offset;

        if (instruction.effect == X86_PADDING || rule_at(truth, at).kind != UNWIND_OFFSET ||
            (rule_at(truth, at).flags & UNWIND_INFERRED))
            continue;
        described++;
        if (rule_at(guess, at).kind == UNWIND_NONE)
            continue;
        inferred++;
        wrong += contradicts(rule_at(guess, at), rule_at(truth, at));
    }
    print_message("%s: %zu of %zu instructions inferred, %zu wrongly\n", path, inferred, described,
                  wrong);
    assert_true(inferred > described / 100 * 90);
    assert_true(wrong < inferred / 250);
    row_table_free(truth);
    row_table_free(guess);
    elf_end(elf);
}

static void agrees_with_the_compiler_on_real_libraries(void **state)
{
    compare_with_compiler("/usr/lib/x86_64-linux-gnu/libc.so.6");
    compare_with_compiler("/usr/lib/x86_64-linux-gnu/libsqlite3.so.0");
}

static void a_call_that_never_returns_does_not_deepen_the_next_function(void **state)
{
    /* push %rbx; call *%rax; then push %rbp; pop %rbp; ret */
    struct row_table *table = infer("\x53\xff\xd0\x55\x5d\xc3", 6, 100);

    assert_int_equal(rule_at(table, 102).cfa_offset, 16);
    assert_int_equal(rule_at(table, 102).bx_offset, -16);
    assert_int_equal(rule_at(table, 103).cfa_offset, 8);
    assert_int_equal(rule_at(table, 104).fp_offset, -16);
    assert_int_equal(rule_at(table, 106).kind, UNWIND_NONE);
    row_table_free(table);

    /* push %rbx; call *%rax; nop; then jmp *%rdx */
    table = infer("\x53\xff\xd0\x90\xff\xe2", 6, 100);
    assert_int_equal(rule_at(table, 104).cfa_offset, 8);
    row_table_free(table);
}

static void clearing_an_unsaved_frame_pointer_marks_a_root(void **state)
{
    /* syscall; jnz to the ret; xor %ebp, %ebp; pop %rdi; call *%r9; hlt; ret */
    struct row_table *table = infer("\x0f\x05\x75\x07\x31\xed\x5f\x41\xff\xd1\xf4\xc3", 12, 0);

    assert_int_equal(rule_at(table, 2).cfa_offset, 8);
    assert_int_equal(rule_at(table, 9).kind, UNWIND_STOP);
    assert_int_equal(rule_at(table, 11).cfa_offset, 8);
    row_table_free(table);
}

static void code_that_does_not_add_up_gets_no_rule(void **state)
{
    /* push %rax; ret */
    struct row_table *table = infer("\x50\xc3", 2, 0);

    assert_int_equal(rule_at(table, 0).kind, UNWIND_NONE);
    assert_int_equal(rule_at(table, 1).kind, UNWIND_NONE);
    row_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_compiler_on_real_libraries),
        cmocka_unit_test(a_call_that_never_returns_does_not_deepen_the_next_function),
        cmocka_unit_test(clearing_an_unsaved_frame_pointer_marks_a_root),
        cmocka_unit_test(code_that_does_not_add_up_gets_no_rule),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
