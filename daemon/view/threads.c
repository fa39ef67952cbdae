/* Sums activity by thread and by pool. */
#include "view/threads.h"

static void clear_row(void *data)
{
    struct thread_row *row = data;
    g_clear_pointer(&row->cpu_ns, g_array_unref);
}

struct ranking *threads_new(void)
{
    return ranking_new(sizeof(struct thread_row), clear_row);
}

struct row_key threads_key(const struct stored_thread *thread)
{
    return (struct row_key){.numbers = {thread->process->id, thread->tid}};
}

static void add_counters(struct store_counters *sum, const struct store_counters *term)
{
    sum->on_cpu_ns += term->on_cpu_ns;
    sum->runnable_ns += term->runnable_ns;
    sum->sleeping_ns += term->sleeping_ns;
    sum->uninterruptible_ns += term->uninterruptible_ns;
    sum->quota_ns += term->quota_ns;
    sum->switches_preempted += term->switches_preempted;
    sum->switches_sleeping += term->switches_sleeping;
    sum->switches_uninterruptible += term->switches_uninterruptible;
    sum->switches_other += term->switches_other;
    sum->migrations += term->migrations;
    sum->latency_max_ns = MAX(sum->latency_max_ns, term->latency_max_ns);
    for (size_t i = 0; i < STORE_LATENCY_BINS; i++)
        sum->latency[i] += term->latency[i];
}

static void add_cpu_time(struct thread_row *row, uint32_t cpu, uint64_t on_cpu_ns)
{
    if (!row->cpu_ns)
        row->cpu_ns = g_array_new(false, true, sizeof(uint64_t));
    if (row->cpu_ns->len <= cpu)
        g_array_set_size(row->cpu_ns, cpu + 1);
    g_array_index(row->cpu_ns, uint64_t, cpu) += on_cpu_ns;
}

void threads_add(void *threads, const struct stored_activity *activity)
{
    struct thread_row *row = ranking_row(threads, threads_key(&activity->thread));
    if (!row->count || (activity->part == STORE_COUNTERS && activity->named_ns >= row->named_ns)) {
        row->thread = activity->thread;
        row->named_ns = activity->part == STORE_COUNTERS ? activity->named_ns : 0;
        row->count = 1;
    }
    if (activity->part != STORE_CPU_TIMES)
        add_counters(&row->counters, &activity->counters);
    else if (activity->cpu.cpu < THREADS_MAX_CPUS)
        add_cpu_time(row, activity->cpu.cpu, activity->cpu.on_cpu_ns);
}

void thread_row_add(struct thread_row *sum, const struct thread_row *term)
{
    sum->count += term->count;
    add_counters(&sum->counters, &term->counters);
    for (uint32_t cpu = 0; term->cpu_ns && cpu < term->cpu_ns->len; cpu++)
        add_cpu_time(sum, cpu, g_array_index(term->cpu_ns, uint64_t, cpu));
}

struct ranking *threads_group(struct ranking *threads, const struct selection *selection,
                              double runnable_share)
{
    struct ranking *groups = threads_new();
    const GPtrArray *rows = ranking_sorted(threads);
    for (guint i = 0; i < rows->len; i++) {
        const struct thread_row *row = rows->pdata[i];
        struct row_key key = row->ranked.key;
        g_autofree char *pool = NULL;
        if (selection->group == GROUP_POOL) {
            pool = selection_thread_label(selection, row->thread.name);
            key = (struct row_key){.numbers = {row->thread.process->id}, .text = pool};
        }

        struct thread_row *group = ranking_row(groups, key);
        group->thread = row->thread;
        if (group->count > 0)
            group->thread = (struct stored_thread){row->thread.process, 0, group->ranked.key.text};
        thread_row_add(group, row);
        group->ranked.weight = (double)group->counters.on_cpu_ns +
                               runnable_share * (double)group->counters.runnable_ns;
    }
    return groups;
}

void threads_answer(struct answer *answer, struct ranking *threads, row_describer *describe)
{
    answer_set(answer, "threads", ranking_to_json(threads, answer->limit, describe, NULL));
    answer_set(answer, "omitted", ranking_omitted(threads, answer->limit));

    struct thread_row rest = {.thread.name = "others"};
    const GPtrArray *rows = ranking_sorted(threads);
    for (guint i = answer->limit; i < rows->len; i++)
        thread_row_add(&rest, rows->pdata[i]);
    answer_set(answer, "rest", rest.count ? describe(&rest, NULL) : json_null());
    clear_row(&rest);
}
