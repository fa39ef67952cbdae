/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How BPF reports the exec of a program that was written a moment ago. Such a file is often deleted
 * as soon as it has run, as `go run` and test runners do. */
#pragma once

#include <linux/types.h>

struct new_program {
    __u64 inode;
    __u32 device; /* as the kernel has it: the minor number is the low 20 bits */
    __u32 pid;
};
