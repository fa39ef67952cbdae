/* Kernel stacks are written outermost first; a name that ends in ! is a user frame. */
#include "collect/threads/reasons.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct parsed {
    char text[512];
    struct frame frames[16];
    const struct frame *pointers[16];
};

static struct store_stack parse(struct parsed *parsed, const char *text)
{
    char *rest = parsed->text;
    size_t depth = 0;

    g_strlcpy(parsed->text, text, sizeof(parsed->text));
    for (char *name; (name = strsep(&rest, " ")); depth++) {
        parsed->frames[depth] = (struct frame){
            .name = name,
            .kind = g_str_has_suffix(name, "!") ? FRAME_NATIVE : FRAME_KERNEL,
            .flags = g_str_has_prefix(name, "0x") ? FRAME_UNNAMED : 0,
        };
        parsed->pointers[depth] = &parsed->frames[depth];
    }
    return (struct store_stack){parsed->pointers, depth};
}

static void the_innermost_known_kernel_frame_gives_the_reason(void **state)
{
    static const struct {
        const char *stack;
        enum wait_reason reason;
    } cases[] = {
        {"main! __x64_sys_futex do_futex futex_wait schedule", REASON_LOCK},
        {"main! __arm64_sys_futex", REASON_LOCK},
        {"main! vfs_write ext4_file_write_iter rwsem_down_write_slowpath schedule", REASON_LOCK},
        {"main! vfs_read anon_pipe_read schedule", REASON_PIPE},
        {"main! __sys_recvfrom tcp_recvmsg sk_wait_data wait_woken schedule", REASON_NETWORK},
        {"main! __x64_sys_poll do_sys_poll poll_schedule_timeout.constprop.0", REASON_POLL},
        {"main! __do_sys_pause schedule", REASON_SLEEP},
        {"main! vfs_read eventfd_read do_wait_intr_irq schedule", REASON_POLL},
        {"main! vfs_read timerfd_read_iter do_wait_intr_irq schedule", REASON_SLEEP},
        {"main! __do_sys_wait4 kernel_wait4 do_wait", REASON_CHILD},
        {"main! do_fsync jbd2_log_wait_commit schedule", REASON_DISK},
        {"main! handle_mm_fault filemap_fault folio_wait_bit io_schedule", REASON_PAGE_FAULT},
        {"ret_from_fork kthread worker_thread schedule", REASON_SLEEP},
        {"futex_wait! pipe_read! do_signal_stop schedule", REASON_OTHER},
    };
    struct parsed parsed;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(wait_reason_names[reasons_of_wait(parse(&parsed, cases[i].stack),
                                                              STATE_SLEEPING, false)],
                            wait_reason_names[cases[i].reason]);
}

static void only_an_uninterruptible_iowait_means_the_disk(void **state)
{
    struct parsed parsed;
    struct store_stack stack = parse(&parsed, "main! io_cqring_wait schedule");

    assert_int_equal(reasons_of_wait(stack, STATE_SLEEPING, true), REASON_POLL);
    assert_int_equal(reasons_of_wait(stack, STATE_UNINTERRUPTIBLE, true), REASON_DISK);
}

static void our_own_frames_are_trimmed_and_a_programs_are_not(void **state)
{
    struct parsed parsed;

    assert_int_equal(
        reasons_trim(parse(&parsed, "main! __schedule bpf_trace_run1 bpf_prog_12_on_resume")).depth,
        2);
    assert_int_equal(reasons_trim(parse(&parsed, "main! bpf_prog_load!")).depth, 2);
}

static void an_interrupt_loses_the_frames_of_what_it_interrupted(void **state)
{
    struct parsed parsed;
    struct store_stack stack =
        parse(&parsed, "main! vfs_read asm_sysvec_apic_timer_interrupt hrtimer_wakeup");

    assert_int_equal(reasons_of_wakeup(&stack), STORE_WAKER_INTERRUPT);
    assert_int_equal(stack.depth, 2);
    assert_string_equal(stack.frames[0]->name, "asm_sysvec_apic_timer_interrupt");

    stack = parse(&parsed, "send! __local_bh_enable_ip do_softirq tcp_v4_rcv try_to_wake_up");
    assert_int_equal(reasons_of_wakeup(&stack), STORE_WAKER_TASK);
    assert_int_equal(stack.depth, 5);

    stack = parse(&parsed, "main! 0xffff1 0xffff2");
    assert_int_equal(reasons_of_wakeup(&stack), STORE_WAKER_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_known_kernel_frame_gives_the_reason),
        cmocka_unit_test(only_an_uninterruptible_iowait_means_the_disk),
        cmocka_unit_test(our_own_frames_are_trimmed_and_a_programs_are_not),
        cmocka_unit_test(an_interrupt_loses_the_frames_of_what_it_interrupted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
