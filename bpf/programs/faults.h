/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Samples the stacks that make a process's resident memory grow, by the bytes that they map.
 *
 * The kernel's count of resident pages says what a fault's own event cannot: that it mapped a huge
 * page, or the pages around it, or nothing.
 *
 * The count moves in batches of some dozens of pages. The fault that completes a batch would be the
 * same one in each round of a periodic program. So a batch that is chosen becomes a debt, and a
 * random one of the next batch's faults pays it with its stack. */
#pragma once

#include "bpf/kernel/hook_time.h"
#include "bpf/programs/fault_address.h"
#include "bpf/stack/sample.h"
#include "bpf/threads/shedding.h"
#include "bpf/threads/thread.h"

#include <linux/bpf_perf_event.h>

#define FAULTS_BASE_SHIFT 18
#define FAULTS_MAX_SPACES 8192
#define FAULTS_SLOT_BITS 10
#define FAULTS_MIXER 0x9e3779b97f4a7c15ULL
/* So much at once is a huge page, and no batch. */
#define FAULTS_HUGE_BYTES (2 << 20)
/* A read of a mapped file maps about so many pages. */
#define FAULTS_AROUND_PAGES 16
/* After so many tries outside a fault, any change of the count pays a debt. */
#define FAULTS_MAX_MISSES 6
/* Up to Linux 6.1: TASK_RSS_EVENTS_THRESH, in mm/memory.c. */
#define FAULTS_TASK_BATCH 64
/* From include/linux/mm_types_task.h. */
#define MM_FILEPAGES 0
#define MM_ANONPAGES 1
#define MM_SWAPENTS 2
#define MM_COUNTERS 4

/* Up to Linux 6.1 the tracepoint fires only once in a batch. The program then sets the first of
 * these, and the collector sets the second once on_fault_event runs at every so many faults. */
bool faults_need_event;
__u32 faults_event_period;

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

struct fault_debt {
    __u64 bytes;
    __s32 skip; /* faults to let pass */
    __u32 misses;
};

struct resident {
    __u64 owner_pid; /* the kernel reuses mm_struct addresses, so check the owner */
    __s64 pages[MM_COUNTERS];
    struct fault_debt debts[MM_COUNTERS];
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, FAULTS_MAX_SPACES);
    __type(key, __u64);
    __type(value, struct resident);
} residents SEC(".maps");

/* The count that was last tracked, mixed with its address, in a slot chosen by that address. All
 * CPUs share them: one that only ever sees the same count may have missed another's changes. */
static __u64 tracked_counts[1 << FAULTS_SLOT_BITS];

struct faults_cpu {
    __u32 hook_calls;
    __u64 pointer;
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

/* The same without a helper's call, where the counters are per CPU. The verifier allows that only
 * at constant offsets. */
static __always_inline __s64 faults_load_pages(struct mm_struct___faults *space, __u64 mm,
                                               __u64 member)
{
    if (bpf_core_type_exists(struct mm_rss_stat___faults))
        return faults_read_pages(mm, member);

    __s64 pages[MM_COUNTERS] = {space->rss_stat[0].count, space->rss_stat[1].count,
                                space->rss_stat[2].count, space->rss_stat[3].count};

    return member & 2 ? pages[2 + !!(member & 1)] : pages[!!(member & 1)];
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

/* Returns the bytes by which the current task has made its memory grow. Every change is tracked,
 * whichever task makes it. Otherwise a drop by reclaim or munmap would hide the growth that follows
 * it. */
static __always_inline __u64 faults_track(struct faults_cpu *cpu, struct resident *resident,
                                          __u64 mm, __u64 member, __s64 pages)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __s64 growth = 0;

    if (resident) {
        if (pages != resident->pages[member])
            growth = pages - __sync_lock_test_and_set(&resident->pages[member], pages);
        if (growth <= 0 || member == MM_SWAPENTS)
            return 0;
    }

    struct thread *thread = thread_watched(task);

    if (!thread || (__u64)BPF_CORE_READ((struct task_struct___faults *)task, mm) != mm)
        return 0;
    if (!thread->faults_seen)
        thread->faults_seen = faults_of(task);
    if (resident && resident->owner_pid == thread->key.process.pid)
        return growth * page_bytes;
    faults_adopt(cpu, thread, mm);
    return 0;
}

static __always_inline bool faults_fire_for_each_page(void)
{
    return !bpf_core_type_exists(struct mm_rss_stat___faults);
}

/* Read back from a map, a pointer is a plain number to the verifier. */
static __always_inline __u64 faults_as_number(struct faults_cpu *cpu, const void *pointer)
{
    cpu->pointer = (__u64)pointer;
    return *(volatile __u64 *)&cpu->pointer;
}

static __always_inline __u32 faults_in_batch(__u64 member, __u64 growth_bytes)
{
    if (growth_bytes >= FAULTS_HUGE_BYTES)
        return 1;
    if (faults_fire_for_each_page())
        return growth_bytes / page_bytes / (member == MM_FILEPAGES ? FAULTS_AROUND_PAGES : 1) ?: 1;
    faults_need_event = true;
    return faults_event_period ? FAULTS_TASK_BATCH : 1;
}

static __always_inline void faults_choose(struct faults_cpu *cpu, struct fault_debt *debt,
                                          __u64 member, __u64 growth_bytes)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_watched(task);
    struct sampler_limits limits = {FAULTS_BASE_SHIFT, settings.wait_allowance, true};

    if (!thread)
        return;

    __u64 weight_bytes =
        sampler_pick(&cpu->sampler, &thread->growth, growth_bytes, limits, bpf_ktime_get_ns());

    weight_bytes = shedding_weigh(thread, task, STREAM_FAULTS, weight_bytes, true);
    if (!weight_bytes)
        return;
    debt->skip = bpf_get_prandom_u32() % faults_in_batch(member, growth_bytes);
    debt->misses = 0;
    __sync_fetch_and_add(&debt->bytes, weight_bytes);
}

static __always_inline void faults_pay(void *context, struct faults_cpu *cpu,
                                       struct resident *resident, __u64 member, __u64 page)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_watched(task);

    if (!thread || thread->key.process.pid != resident->owner_pid)
        return;

    __u64 weight_bytes = __sync_lock_test_and_set(&resident->debts[member].bytes, 0);

    if (!weight_bytes)
        return;
    thread_describe(thread, task, bpf_ktime_get_ns(), RECORD_FAULT, &cpu->record.header);
    cpu->record.memory.weight_bytes = weight_bytes;
    cpu->record.memory.fault_count = faults_of(task) - thread->faults_seen;
    cpu->record.memory.page = member == MM_ANONPAGES ? page : 0;
    thread->faults_seen += cpu->record.memory.fault_count;
    sample_send(context, &thread->key.process, &cpu->record, COUNTER_FAULT_SAMPLES,
                LOST_FAULT_SAMPLES);
    shedding_charge(thread, task, STREAM_FAULTS, cpu->record.header.time_ns);
}

/* From Linux 6.2 the kernel calls it for every page, but the count moves only once in a batch. */
SEC("tp_btf/rss_stat")
int BPF_PROG(on_resident_change, void *space, int member)
{
    __u32 zero = 0;
    struct faults_cpu *cpu = bpf_map_lookup_elem(&faults_cpus, &zero);

    if (!cpu)
        return 0;

    __u64 timed_ns = hook_time_begin(&cpu->hook_calls);
    __u64 index = member & (MM_COUNTERS - 1);
    __u64 mm = faults_as_number(cpu, space);
    __s64 pages = faults_load_pages(space, mm, index);
    __u64 mixed = (mm + index) * FAULTS_MIXER;
    __u64 *tracked = &tracked_counts[mixed >> (64 - FAULTS_SLOT_BITS)];
    struct resident *resident = NULL;
    __u64 growth_bytes = 0;

    if (*tracked != mixed + pages) {
        *tracked = mixed + pages;
        resident = bpf_map_lookup_elem(&residents, &mm);
        growth_bytes = faults_track(cpu, resident, mm, index, pages);
    }
    hook_time_end(timed_ns);
    if (!resident)
        return 0;

    struct fault_debt *debt = &resident->debts[index];

    if (growth_bytes)
        faults_choose(cpu, debt, index, growth_bytes);
    if (!debt->bytes)
        return 0;
    if (faults_fire_for_each_page())
        *tracked = 0; /* so that the next call comes here too */
    if (debt->skip > 0) {
        debt->skip -= faults_fire_for_each_page();
        return 0;
    }

    __u64 page = fault_address_find(faults_as_number(cpu, ctx), mm);

    if (!page && faults_fire_for_each_page() && debt->misses++ < FAULTS_MAX_MISSES)
        debt->skip = bpf_get_prandom_u32() % FAULTS_AROUND_PAGES;
    else
        faults_pay(ctx, cpu, resident, index, page);
    return 0;
}

/* Pays the debts up to Linux 6.1. It cannot tell a fault that maps nothing new from the others. */
SEC("perf_event")
int on_fault_event(struct bpf_perf_event_data *context)
{
    if (faults_fire_for_each_page())
        return 0;

    __u32 zero = 0;
    struct task_struct___faults *task = (void *)bpf_get_current_task_btf();
    __u64 mm = (__u64)BPF_CORE_READ(task, mm);
    struct faults_cpu *cpu = bpf_map_lookup_elem(&faults_cpus, &zero);
    struct resident *resident = bpf_map_lookup_elem(&residents, &mm);
    __u64 due = MM_COUNTERS;

    for (__u64 member = 0; resident && member < MM_COUNTERS; member++) {
        struct fault_debt *debt = &resident->debts[member];

        if (debt->bytes && (debt->skip -= (__s32)faults_event_period) < 0)
            due = member;
    }
    barrier_var(due);
    if (cpu && resident && due < MM_COUNTERS)
        faults_pay(context, cpu, resident, due, context->addr & ~(page_bytes - 1));
    return 0;
}
