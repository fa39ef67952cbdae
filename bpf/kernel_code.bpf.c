/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copies some of the kernel's own code for the check in collect/kernel/usercopy.c. The program is
 * run by hand, and never attached. */
#include "bpf/kernel/types.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

__u64 address;
__u32 size_bytes;
__u8 code[4096];

SEC("raw_tp")
int read_code(void *context __attribute__((unused)))
{
    __u64 size = size_bytes;

    barrier_var(size);
    return size > sizeof(code) || bpf_probe_read_kernel(code, size, (const void *)address);
}
