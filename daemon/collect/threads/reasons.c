/* Tells why a thread waits from the kernel functions in its stack. Those differ between kernels,
 * may be inlined, and a blocked stack lacks the scheduler's own. So each reason has names at
 * several depths, down to the system call, and the innermost known frame decides. */
#include "collect/threads/reasons.h"

#include <string.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct {
    enum wait_reason reason;
    const char *const *prefixes;
} reason_rules[] = {
    /* eventfd and timerfd wait in this, whose name begins as that of a wait for a child. */
    {REASON_NONE, NAMES("do_wait_intr")},
    {REASON_LOCK, NAMES("futex_", "do_futex", "sys_futex", "mutex_lock", "rt_mutex", "rwsem_down",
                        "down_read", "down_write", "percpu_rwsem", "locks_lock_inode", "flock_lock",
                        "fcntl_setlk", "do_lock_file_wait", "sys_flock", "do_semtimedop")},
    {REASON_POLL, NAMES("ep_poll", "do_epoll_", "sys_epoll_", "do_poll", "do_sys_poll", "do_select",
                        "core_sys_select", "io_cqring_wait", "read_events", "eventfd_read",
                        "signalfd_", "inotify_read", "fanotify_read", "n_tty_read")},
    {REASON_SLEEP,
     NAMES("do_nanosleep", "hrtimer_nanosleep", "sys_clock_nanosleep", "sys_nanosleep", "sys_pause",
           "do_sys_pause", "sigsuspend", "sys_rt_sigsuspend", "do_sigtimedwait",
           "sys_rt_sigtimedwait", "timerfd_read", "msleep")},
    {REASON_CHILD,
     NAMES("do_wait", "kernel_wait", "sys_wait", "wait_for_vfork_done", "kernel_clone")},
    {REASON_PIPE, NAMES("pipe_read", "pipe_write", "pipe_wait", "anon_pipe_", "fifo_")},
    {REASON_NETWORK,
     NAMES("sk_wait", "sk_stream_wait", "skb_wait", "sock_", "tcp_", "udp_", "inet_", "inet6_",
           "unix_", "netlink_", "rpc_wait", "sys_accept", "sys_connect", "sys_recv", "sys_send")},
    {REASON_DISK,
     NAMES("io_schedule", "folio_wait", "filemap_", "submit_bio", "blk_", "blkdev_", "iomap_",
           "wait_on_buffer", "balance_dirty_pages", "wb_wait", "sync_inodes", "vfs_fsync",
           "do_fsync", "sys_fsync", "sys_fdatasync", "jbd2_", "ext4_", "xfs_", "xlog_", "btrfs_")},
};

/* These decide wherever they are: a fault that waits for a lock or a disk is still a fault. */
static const char *const *const fault_prefixes =
    NAMES("handle_mm_fault", "do_user_addr_fault", "exc_page_fault", "do_page_fault");

static const char *const *const tracing_prefixes =
    NAMES("bpf_prog_", "bpf_trace_", "bpf_get_stack", "traceiter_", "trace_sched_",
          "finish_task_switch", "switch_to");

/* A soft interrupt that a task runs itself, as when it sends over loopback, has none of these, and
 * is that task's doing. */
static const char *const *const interrupt_prefixes =
    NAMES("asm_common_interrupt", "asm_sysvec_", "asm_fred_", "fred_extint", "common_interrupt",
          "sysvec_", "el1h_64_irq", "el0t_64_irq", "el1_interrupt", "el0_interrupt", "irq_exit",
          "flush_smp_call_function_queue", "run_ksoftirqd");

/* The name without the underscores and the prefix that wrap a system call. */
static const char *bare_name(const struct frame *frame)
{
    static const char *const wrappers[] = {"x64_", "ia32_", "arm64_", NULL};
    const char *name = frame->name + strspn(frame->name, "_");

    for (const char *const *wrapper = wrappers; *wrapper; wrapper++)
        if (g_str_has_prefix(name, *wrapper))
            return name + strlen(*wrapper);
    return name;
}

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (**prefixes == *name && strncmp(name, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

static size_t first_kernel_frame(struct store_stack stack)
{
    size_t first = stack.depth;

    while (first > 0 && stack.frames[first - 1]->kind == FRAME_KERNEL)
        first--;
    return first;
}

/* Returns the index of the outermost kernel frame that has one of the prefixes, or the depth. */
static size_t find_outermost(struct store_stack stack, const char *const *prefixes)
{
    size_t i = first_kernel_frame(stack);

    while (i < stack.depth && !has_any_prefix(bare_name(stack.frames[i]), prefixes))
        i++;
    return i;
}

struct store_stack reasons_trim(struct store_stack stack)
{
    size_t first = first_kernel_frame(stack);

    while (stack.depth > first &&
           has_any_prefix(bare_name(stack.frames[stack.depth - 1]), tracing_prefixes))
        stack.depth--;
    return stack;
}

static enum wait_reason reason_of_frame(const struct frame *frame)
{
    const char *name = bare_name(frame);

    for (size_t rule = 0; rule < G_N_ELEMENTS(reason_rules); rule++)
        if (has_any_prefix(name, reason_rules[rule].prefixes))
            return reason_rules[rule].reason;
    return REASON_NONE;
}

enum wait_reason reasons_of_wait(struct store_stack stack, enum wait_state state, bool in_iowait)
{
    size_t first = first_kernel_frame(stack);

    if (find_outermost(stack, fault_prefixes) < stack.depth)
        return REASON_PAGE_FAULT;
    /* io_uring also claims to wait for I/O, whatever it waits for, but does so interruptibly. */
    if (in_iowait && state == STATE_UNINTERRUPTIBLE)
        return REASON_DISK;
    for (size_t i = stack.depth; i-- > first;) {
        enum wait_reason reason = reason_of_frame(stack.frames[i]);

        if (reason)
            return reason;
    }
    /* A kernel thread that waits for work. */
    if (state == STATE_SLEEPING && find_outermost(stack, NAMES("kthread")) < stack.depth)
        return REASON_SLEEP;
    return REASON_OTHER;
}

enum store_waker_context reasons_of_wakeup(struct store_stack *stack)
{
    size_t entry = find_outermost(*stack, interrupt_prefixes);

    if (entry < stack->depth) {
        stack->frames += entry;
        stack->depth -= entry;
        return STORE_WAKER_INTERRUPT;
    }
    /* Without kernel names an interrupt cannot be told from the task that it interrupted. */
    for (size_t i = first_kernel_frame(*stack); i < stack->depth; i++)
        if (!(stack->frames[i]->flags & FRAME_UNNAMED))
            return STORE_WAKER_TASK;
    return STORE_WAKER_UNKNOWN;
}
