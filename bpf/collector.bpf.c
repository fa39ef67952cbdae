/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The one BPF object, so that all programs share their maps. This file has the CPU sampler and the
 * hooks for a thread's creation, exec and move between cgroups. The other programs are in
 * bpf/programs/. */
#include "bpf/programs/alloc.h"
#include "bpf/programs/faults.h"
#include "bpf/programs/new_programs.h"
#include "bpf/programs/switches.h"
#include "bpf/programs/thread_poll.h"
#include "bpf/threads/scope.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

SEC("perf_event")
int on_cpu_clock(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct cpu_state *cpu = this_cpu_state();
    struct sample_record *record;
    struct thread *thread;

    if (!task->pid || !cpu)
        return 0;
    thread = thread_watched(task);
    if (!thread) {
        if (!task->exit_state && !identity_tid(task) && scope_includes(task, false))
            count(COUNTER_OUTSIDE_NAMESPACE);
        return 0;
    }
    record = &cpu->atomic_record;
    thread_describe(thread, task, bpf_ktime_get_ns(), RECORD_CPU, &record->header);
    record->period_ns = shedding_weigh(thread, task, STREAM_CPU, settings.period_ns, true);
    /* A thread that never leaves its CPU has no other event. */
    unseen_switch_check(thread, task, record->header.time_ns);
    stolen_count(thread, task, record->header.time_ns);
    if (!record->period_ns)
        return 0;
    sample_send(context, &thread->key.process, record, COUNTER_CPU_SAMPLES, LOST_CPU_SAMPLES);
    shedding_charge(thread, task, STREAM_CPU, record->header.time_ns);
    return 0;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *task)
{
    bool followed = scope_is_followed(bpf_get_current_task_btf());

    scope_admit(task, followed, scope_includes(task, followed), bpf_ktime_get_ns());
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_pid, void *exec)
{
    struct thread *thread = thread_watched(task);
    __u64 now = bpf_ktime_get_ns();

    if (!thread)
        return 0;
    /* On kernels where this program can be preempted, a wait between these two calls counts as
     * running time. */
    thread_report(thread, task, now, REPORT_EXEC);
    thread_restart(thread, now);
    identity_thread(task, &thread->key);
    new_program_report(exec, thread->key.process.pid);
    return 0;
}

/* The tracepoint names one thread even when its whole process has moved. RECORD_RESCOPE then asks
 * the collector for a thread poll, which checks the others. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
    bool followed = scope_is_followed(task);
    bool included = scope_includes(task, followed);
    struct record_header header = {.type = RECORD_RESCOPE};

    if (included == (thread_watched(task) != NULL))
        return 0;
    scope_admit(task, followed, included, bpf_ktime_get_ns());
    if (included && BPF_CORE_READ(task, signal, nr_threads) == 1)
        return 0;
    if (bpf_ringbuf_output(&report_ring, &header, sizeof(header), BPF_RB_FORCE_WAKEUP))
        count(LOST_THREAD_REPORTS);
    return 0;
}
