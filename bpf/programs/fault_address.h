/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the address of the page fault that the current task is handling.
 *
 * The tracepoint on resident pages passes none, and a second hook would cost every fault on the
 * host. But the handler keeps a struct vm_fault on the kernel stack, above the tracepoint's frames.
 * It is known by its two copies of the address, and by a mapping of this process that holds it. */
#pragma once

#include "bpf/kernel/types.h"

#define FAULT_SEARCH_WORDS 192

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct vm_area_struct___faults {
    unsigned long vm_start;
    unsigned long vm_end;
    void *vm_mm;
};

struct vm_fault___faults {
    struct vm_area_struct___faults *vma;
    unsigned long address;
    unsigned long real_address;
};
#pragma clang attribute pop

const volatile __u64 page_bytes;

__noinline __u64 fault_address_at(__u64 place, __u64 mm)
{
    const struct vm_fault___faults *fault = (const void *)place;
    __u64 page = BPF_CORE_READ(fault, address);

    if ((__s64)page <= 0 || page & (page_bytes - 1) ||
        !bpf_core_field_exists(fault->real_address) ||
        BPF_CORE_READ(fault, real_address) - page >= page_bytes)
        return 0;

    const struct vm_area_struct___faults *mapping = BPF_CORE_READ(fault, vma);

    if ((__u64)BPF_CORE_READ(mapping, vm_mm) != mm || page < BPF_CORE_READ(mapping, vm_start) ||
        page >= BPF_CORE_READ(mapping, vm_end))
        return 0;
    return page;
}

/* `stack` is an address in the tracepoint's frames. Returns the page's address, or 0 outside a
 * fault. */
static __always_inline __u64 fault_address_find(__u64 stack, __u64 mm)
{
    __u64 page = 0;

    for (int word = 0; word < FAULT_SEARCH_WORDS && !page; word++)
        page = fault_address_at(stack + word * sizeof(long), mm);
    return page;
}
