/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples the stacks that make a process's resident memory grow, by the bytes that they map.
 *
 * The kernel's count of resident pages says what a fault's own event cannot: that it mapped a huge
 * page, or the pages around it, or nothing. The count moves in batches of some dozens of pages, and
 * the thread that completes a batch gets all of it. */
#pragma once

#include "bpf/stack/sample.h"
#include "bpf/threads/shedding.h"
#include "bpf/threads/thread.h"

#define FAULTS_BASE_SHIFT 18
#define FAULTS_MAX_SPACES 16384
/* From include/linux/mm_types_task.h. */
#define MM_SWAPENTS 2
#define MM_COUNTERS 4

const volatile __u64 page_bytes;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct percpu_counter___faults {
    __s64 count;
};

/* From Linux 6.2. Before, the member is a struct that holds an array of longs. */
struct mm_struct___faults {
    struct percpu_counter___faults rss_stat[MM_COUNTERS];
};

struct mm_rss_stat___faults {
    int count;
};

struct mm_struct___atomic {
    struct mm_rss_stat___faults rss_stat;
};

struct task_struct___faults {
    struct mm_struct___faults *mm;
    unsigned long min_flt;
    unsigned long maj_flt;
};
#pragma clang attribute pop

struct resident {
    __u64 owner_pid; /* the kernel reuses mm_struct addresses, so check the owner */
    __s64 pages[MM_COUNTERS];
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, FAULTS_MAX_SPACES);
    __type(key, __u64);
    __type(value, struct resident);
} residents SEC(".maps");

struct faults_cpu {
    struct sampler sampler;
    struct resident fresh;
    struct sample_record record;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct faults_cpu);
} faults_cpus SEC(".maps");

static __always_inline __s64 faults_read_pages(__u64 mm, __u64 member)
{
    __s64 pages = 0;

    if (bpf_core_type_exists(struct mm_rss_stat___faults))
        mm += bpf_core_field_offset(struct mm_struct___atomic, rss_stat) + member * sizeof(long);
    else
        mm += bpf_core_field_offset(struct mm_struct___faults, rss_stat) +
              member * bpf_core_type_size(struct percpu_counter___faults) +
              bpf_core_field_offset(struct percpu_counter___faults, count);
    bpf_probe_read_kernel(&pages, sizeof(pages), (const void *)mm);
    return pages;
}

static __always_inline __u64 faults_of(struct task_struct *task)
{
    struct task_struct___faults *counted = (void *)task;

    return counted->min_flt + counted->maj_flt;
}

static __always_inline void faults_adopt(struct faults_cpu *cpu, const struct thread *thread,
                                         __u64 mm)
{
    cpu->fresh.owner_pid = thread->key.process.pid;
    for (int member = 0; member < MM_COUNTERS; member++)
        cpu->fresh.pages[member] = faults_read_pages(mm, member);
    bpf_map_update_elem(&residents, &mm, &cpu->fresh, BPF_ANY);
}

/* Every change is tracked, whichever task makes it. Otherwise a drop by reclaim or munmap would
 * hide the growth that follows it. */
SEC("tp_btf/rss_stat")
int BPF_PROG(on_resident_change, void *space, int member)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 mm = 0;
    __u32 zero = 0;
    __s64 growth = 0;

    /* As a plain number, for the verifier. */
    bpf_probe_read_kernel(&mm, sizeof(mm), ctx);

    struct resident *resident = bpf_map_lookup_elem(&residents, &mm);

    if (resident) {
        __s64 pages = faults_read_pages(mm, member & (MM_COUNTERS - 1));
        __s64 *known = &resident->pages[member & (MM_COUNTERS - 1)];

        if (pages != *known)
            growth = pages - __sync_lock_test_and_set(known, pages);
        if (growth <= 0 || member == MM_SWAPENTS)
            return 0;
    }

    struct thread *thread = thread_watched(task);
    struct faults_cpu *cpu = bpf_map_lookup_elem(&faults_cpus, &zero);

    if (!thread || !cpu || (__u64)BPF_CORE_READ((struct task_struct___faults *)task, mm) != mm)
        return 0;
    if (!thread->faults_seen)
        thread->faults_seen = faults_of(task);
    if (!resident || resident->owner_pid != thread->key.process.pid) {
        faults_adopt(cpu, thread, mm);
        return 0;
    }

    __u64 now = bpf_ktime_get_ns();
    __u64 weight_bytes = sampler_pick(&cpu->sampler, &thread->growth, growth * page_bytes,
                                      FAULTS_BASE_SHIFT, settings.wait_allowance, now);

    weight_bytes = shedding_weigh(thread, task, STREAM_FAULTS, weight_bytes);
    if (!weight_bytes)
        return 0;
    thread_describe(thread, task, now, RECORD_FAULT, &cpu->record.header);
    cpu->record.memory = (struct memory_detail){
        .weight_bytes = weight_bytes, .fault_count = faults_of(task) - thread->faults_seen};
    thread->faults_seen += cpu->record.memory.fault_count;
    sample_send(ctx, &thread->key.process, &cpu->record, COUNTER_FAULT_SAMPLES, LOST_FAULT_SAMPLES);
    shedding_charge(thread, task, STREAM_FAULTS, now);
    return 0;
}
