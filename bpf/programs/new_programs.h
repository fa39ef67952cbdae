/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reports execs of new files on a ring of their own, whose reader is woken at once. */
#pragma once

#include "bpf/kernel/types.h"
#include "bpf/records/new_program.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct timespec64___program {
    __s64 tv_sec;
};

struct super_block___program {
    __u32 s_dev;
};

/* The time of change was renamed in Linux 6.6, and split in 6.11. */
struct inode___program {
    unsigned long i_ino;
    __u32 i_generation;
    struct super_block___program *i_sb;
    struct timespec64___program i_ctime;
    struct timespec64___program __i_ctime;
    __s64 i_ctime_sec;
};

struct file___program {
    struct inode___program *f_inode;
};

struct linux_binprm___program {
    struct file___program *file;
};
#pragma clang attribute pop

enum {
    REPORTED_PROGRAM_BITS = 8
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 * 1024);
} new_program_ring SEC(".maps");

/* The collector sets these two before each drain. */
__s64 new_program_since_s; /* Unix time; older files are not reported */
__u64 new_program_round;   /* a file is reported once in each */

__u64 reported_programs[1 << REPORTED_PROGRAM_BITS]; /* hashes of a file and a round */

static __always_inline __s64 inode_changed_s(struct inode___program *inode)
{
    if (bpf_core_field_exists(inode->i_ctime_sec))
        return BPF_CORE_READ(inode, i_ctime_sec);
    if (bpf_core_field_exists(inode->__i_ctime))
        return BPF_CORE_READ(inode, __i_ctime.tv_sec);
    return BPF_CORE_READ(inode, i_ctime.tv_sec);
}

static __always_inline void new_program_report(struct linux_binprm___program *exec, __u32 pid)
{
    const __u64 mix = 0x9e3779b97f4a7c15ULL;
    struct inode___program *inode = BPF_CORE_READ(exec, file, f_inode);

    if (!pid || inode_changed_s(inode) < new_program_since_s)
        return;

    struct new_program program = {BPF_CORE_READ(inode, i_ino), BPF_CORE_READ(inode, i_sb, s_dev),
                                  pid};
    __u64 file = (program.inode * mix + program.device) * mix + BPF_CORE_READ(inode, i_generation);
    __u64 *reported = &reported_programs[file * mix >> (64 - REPORTED_PROGRAM_BITS)];
    __u64 hash = file * mix + new_program_round;

    if (*reported == hash)
        return;
    *reported = hash;
    bpf_ringbuf_output(&new_program_ring, &program, sizeof(program), 0);
}
