/* Which kernels are refused for the bpf_probe_read_user deadlock.
 *
 * The names in `recorded` are copied from real hosts' published output, and those in `constructed`
 * are made up in the same form. What a kernel's code shows is supposed, for each in turn. The
 * instructions below are constructed too; tests/e2e/test_unsafe_kernels.py reads real kernels'. */
#include "collect/kernel/deadlock.h"

#include <elf.h>
#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

struct example {
    struct kernel_identity kernel;
    const char *level;
    const char *move_to; /* NULL if the patch level alone clears it */
};

static const struct example recorded[] = {
    {{"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", ""},
     "6.1.27",
     "6.1.36"},
    {{"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", ""}, "6.1.37"},
    {{"6.2.0-39-generic", "#40-Ubuntu SMP PREEMPT_DYNAMIC Tue Nov 14 14:18:00 UTC 2023",
      "Ubuntu 6.2.0-39.40-generic 6.2.16"},
     "6.2.16",
     "6.4.0"},
    {{"6.8.0-45-generic", "#45-Ubuntu SMP PREEMPT_DYNAMIC Fri Aug 30 12:02:04 UTC 2024",
      "Ubuntu 6.8.0-45.45-generic 6.8.12"},
     "6.8.12"},
    {{"6.1.25-37.47.amzn2023.x86_64", "#1 SMP PREEMPT_DYNAMIC Mon Apr 24 23:20:16 UTC 2023", ""},
     "6.1.25",
     "6.1.36"},
    {{"6.1.56-82.125.amzn2023.x86_64", "#1 SMP PREEMPT_DYNAMIC Tue Oct 10 17:03:53 UTC 2023", ""},
     "6.1.56"},
    {{"5.14.0-362.8.1.el9_3.x86_64", "#1 SMP PREEMPT_DYNAMIC Tue Oct 3 11:12:36 EDT 2023", ""},
     "5.14.0",
     "your vendor's newest kernel"},
};

static const struct example constructed[] = {
    {{"5.19.0-46-generic", "#47~22.04.1-Ubuntu SMP", "Ubuntu 5.19.0-46.47~22.04.1-generic 5.19.17"},
     "5.19.17",
     "6.4.0"},
    {{"6.1.0-1020-oem", "#20-Ubuntu SMP", "Ubuntu 6.1.0-1020.20-oem 6.1.43"}, "6.1.43"},
    {{"6.1.0-1020-oem", "#20-Ubuntu SMP", ""}, "6.1.0", "6.1.36"},
    {{"6.1.0-0.deb11.7-amd64", "#1 SMP Debian 6.1.20-2~bpo11+1 (2023-04-23)", ""},
     "6.1.20",
     "6.1.36"},
    {{"6.1.20", "#1 SMP Debian 12.2.0", ""}, "6.1.20", "6.1.36"},
    {{"6.1.34-56.100.amzn2023.x86_64", "#1 SMP", ""}, "6.1.34", "6.1.36"},
    {{"6.1.38-59.109.amzn2023.x86_64", "#1 SMP", ""}, "6.1.38"},
    {{"6.0.19", "#1", ""}, "6.0.19", "6.4.0"},
    {{"6.1.35", "#1", ""}, "6.1.35", "6.1.36"},
    {{"6.1.36", "#1", ""}, "6.1.36"},
    {{"6.1.300", "#1", ""}, "6.1.255"},
    {{"6.3.9", "#1", ""}, "6.3.9", "6.3.10"},
    {{"6.3.10", "#1", ""}, "6.3.10"},
    {{"6.4-rc1", "#1", ""}, "6.4.0"},
    {{"6.12.0-55.9.1.el10_0.x86_64", "#1 SMP", ""}, "6.12.0"},
    {{"7.0.0", "#1", ""}, "7.0.0"},
    {{"", "", ""}, "0.0.0", "6.4.0"},
};

static void check_example(const struct example *example)
{
    const struct kernel_identity *kernel = &example->kernel;
    g_autofree char *level = g_strdup_printf("Linux %s ", example->level);
    int if_faulty = example->move_to ? -EDEADLK : 0;
    struct error verdict;

    assert_int_equal(deadlock_judge(kernel, USERCOPY_FIXED, &verdict), 0);
    assert_int_equal(deadlock_judge(kernel, USERCOPY_ABSENT, &verdict), 0);
    assert_int_equal(deadlock_judge(kernel, USERCOPY_LOCKS, &verdict), if_faulty);
    assert_int_equal(deadlock_judge(kernel, USERCOPY_UNREADABLE, &verdict), if_faulty);
    assert_non_null(strstr(verdict.message, level));
    if (example->move_to) {
        assert_non_null(strstr(verdict.message, example->move_to));
        assert_true(g_str_has_suffix(verdict.message, "--allow-unsafe-kernel takes the risk"));
    }
}

static void the_code_decides_and_else_the_true_patch_level(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(recorded); i++)
        check_example(&recorded[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(constructed); i++)
        check_example(&constructed[i]);
}

static void code_without_the_call_clears_only_a_kernel_from_before_the_fault(void **state)
{
    const struct kernel_identity before = {"5.14.0-284.11.1.el9_2.x86_64", "#1", ""};
    const struct kernel_identity after = {"5.19.0", "#1", ""};

    assert_int_equal(deadlock_judge(&before, USERCOPY_NO_CALL, NULL), 0);
    assert_int_equal(deadlock_judge(&after, USERCOPY_NO_CALL, NULL), -EDEADLK);
}

/* The function lies 0x100 bytes after find_vmap_area(), and the flag at offset 0xb14. */
static enum usercopy_check classify(uint16_t machine, const void *bytes, size_t size_bytes)
{
    g_autofree uint8_t *exact = g_memdup2(bytes, size_bytes);

    return usercopy_classify(&(struct usercopy_code){machine, 0xffffffff81000100, exact, size_bytes,
                                                     0xffffffff81000000, 0xb14});
}

#define X86(text) classify(EM_X86_64, text, sizeof(text) - 1)
#define ARM64(...)                                                                                 \
    classify(EM_AARCH64, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))
#define X86_CALL "\xe8\xfb\xfe\xff\xff"
#define ARM64_CALL 0x97ffffc0

static void x86_code_is_fixed_only_if_it_reads_the_flag(void **state)
{
    assert_int_equal(X86("\xe8\xfa\xfe\xff\xff"), USERCOPY_NO_CALL);
    assert_int_equal(X86(X86_CALL), USERCOPY_LOCKS);
    /* mov 0xb14(%rax), %eax; cmpl $0, 0xb14(%r12) */
    assert_int_equal(X86(X86_CALL "\x8b\x80\x14\x0b\x00\x00"), USERCOPY_FIXED);
    assert_int_equal(X86(X86_CALL "\x41\x83\xbc\x24\x14\x0b\x00\x00\x00"), USERCOPY_FIXED);
    /* Another field; a jump of that length. */
    assert_int_equal(X86(X86_CALL "\x8b\x80\x18\x0b\x00\x00"), USERCOPY_LOCKS);
    assert_int_equal(X86(X86_CALL "\x0f\x85\x14\x0b\x00\x00"), USERCOPY_LOCKS);
}

static void arm64_code_is_fixed_only_if_it_reads_the_flag(void **state)
{
    assert_int_equal(ARM64(ARM64_CALL + 1), USERCOPY_NO_CALL);
    assert_int_equal(ARM64(ARM64_CALL), USERCOPY_LOCKS);
    /* ldr w1, [x0, #0xb14]; the same at 0xb18; a store. */
    assert_int_equal(ARM64(ARM64_CALL, 0xb94b1401), USERCOPY_FIXED);
    assert_int_equal(ARM64(ARM64_CALL, 0xb94b1801), USERCOPY_LOCKS);
    assert_int_equal(ARM64(ARM64_CALL, 0xb90b1401), USERCOPY_LOCKS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_code_decides_and_else_the_true_patch_level),
        cmocka_unit_test(code_without_the_call_clears_only_a_kernel_from_before_the_fault),
        cmocka_unit_test(x86_code_is_fixed_only_if_it_reads_the_flag),
        cmocka_unit_test(arm64_code_is_fixed_only_if_it_reads_the_flag),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
