/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The system call that a task is in, from the registers that the kernel saved on entry. */
#pragma once

#include "bpf/kernel/types.h"
#include "bpf/records/wait_record.h"

#include <asm/unistd.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#ifdef WALK_ARM64
/* The first argument's register is overwritten with the result, so the kernel keeps a copy. */
struct pt_regs___call {
    __u64 regs[31];
    __u64 sp;
    __u64 pstate;
    __u64 orig_x0;
    __s32 syscallno;
};
#define SYSCALL_NUMBER(saved) ((saved)->syscallno)
#define SYSCALL_ARGUMENT_0(saved) ((saved)->orig_x0)
#define SYSCALL_ARGUMENT_1(saved) ((saved)->regs[1])
#define SYSCALL_ARGUMENT_2(saved) ((saved)->regs[2])
#define SYSCALL_ARGUMENT_3(saved) ((saved)->regs[3])
#define SYSCALL_IS_32_BIT(saved) ((saved)->pstate & 0x10)
#else
struct pt_regs___call {
    unsigned long r10, dx, si, di, orig_ax, ip, sp;
};
#define SYSCALL_NUMBER(saved) ((saved)->orig_ax)
#define SYSCALL_ARGUMENT_0(saved) ((saved)->di)
#define SYSCALL_ARGUMENT_1(saved) ((saved)->si)
#define SYSCALL_ARGUMENT_2(saved) ((saved)->dx)
#define SYSCALL_ARGUMENT_3(saved) ((saved)->r10)
/* The code segment follows `ip`. Its field changed size in Linux 6.9. */
#define SYSCALL_IS_32_BIT(saved) (syscall_code_segment(&(saved)->ip + 1) == 0x23)

static __always_inline __u16 syscall_code_segment(const void *address)
{
    __u16 segment;

    bpf_probe_read_kernel(&segment, sizeof(segment), address);
    return segment;
}
#endif
#pragma clang attribute pop

/* Outside a system call the number is negative. */
static __always_inline const struct pt_regs___call *syscall_registers(struct task_struct *task)
{
    return (const void *)bpf_task_pt_regs(task);
}

enum {
    SYSCALL_NUMBERS = 448
};

static const __u8 syscall_calls[SYSCALL_NUMBERS] = {
    [__NR_read] = CALL_READ,
    [__NR_readv] = CALL_READ,
    [__NR_pread64] = CALL_READ,
    [__NR_preadv] = CALL_READ,
    [__NR_preadv2] = CALL_READ,
    [__NR_recvfrom] = CALL_READ,
    [__NR_recvmsg] = CALL_READ,
    [__NR_recvmmsg] = CALL_READ,
    [__NR_write] = CALL_WRITE,
    [__NR_writev] = CALL_WRITE,
    [__NR_pwrite64] = CALL_WRITE,
    [__NR_pwritev] = CALL_WRITE,
    [__NR_pwritev2] = CALL_WRITE,
    [__NR_sendto] = CALL_WRITE,
    [__NR_sendmsg] = CALL_WRITE,
    [__NR_sendmmsg] = CALL_WRITE,
    [__NR_sendfile] = CALL_WRITE,
    [__NR_accept] = CALL_ACCEPT,
    [__NR_accept4] = CALL_ACCEPT,
    [__NR_connect] = CALL_CONNECT,
    [__NR_fsync] = CALL_FILE,
    [__NR_fdatasync] = CALL_FILE,
    [__NR_sync_file_range] = CALL_FILE,
    [__NR_syncfs] = CALL_FILE,
    [__NR_fallocate] = CALL_FILE,
    [__NR_ftruncate] = CALL_FILE,
    [__NR_getdents64] = CALL_FILE,
    [__NR_fadvise64] = CALL_FILE,
    [__NR_readahead] = CALL_FILE,
    [__NR_flock] = CALL_FILE_LOCK,
    [__NR_fcntl] = CALL_FILE_LOCK,
    [__NR_ppoll] = CALL_POLL,
    [__NR_pselect6] = CALL_SELECT,
    [__NR_epoll_pwait] = CALL_EPOLL,
    [__NR_epoll_pwait2] = CALL_EPOLL,
    [__NR_futex] = CALL_FUTEX,
    [__NR_wait4] = CALL_CHILD,
    [__NR_waitid] = CALL_CHILD,
#ifndef WALK_ARM64
    [__NR_poll] = CALL_POLL,
    [__NR_select] = CALL_SELECT,
    [__NR_epoll_wait] = CALL_EPOLL,
#endif
};

/* A 32-bit program has other numbers, and its calls are not told apart. */
static __always_inline enum wait_call syscall_call(const struct pt_regs___call *saved)
{
    __u64 number = SYSCALL_NUMBER(saved);

    if (SYSCALL_IS_32_BIT(saved))
        return CALL_NONE;
    barrier_var(number);
    if (number >= SYSCALL_NUMBERS)
        return CALL_NONE;
    barrier_var(number);
    return syscall_calls[number];
}
