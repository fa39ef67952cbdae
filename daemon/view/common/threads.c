/* Sums activity by thread and by pool. */
#include "view/common/threads.h"

#include "view/common/write.h"

static void clear_row(void *data)
{
    struct thread_row *row = data;
    g_clear_pointer(&row->cpu_ns, g_array_unref);
}

void threads_init(struct threads *threads)
{
    *threads = (struct threads){
        .by_thread = ranking_new(sizeof(struct thread_row), clear_row),
        .groups = ranking_new(sizeof(struct thread_row), clear_row),
        .rest.thread.name = "others",
    };
}

void threads_clear(struct threads *threads)
{
    g_clear_pointer(&threads->by_thread, ranking_free);
    ranking_free(threads->groups);
    clear_row(&threads->rest);
}

static struct row_key key_of(const struct stored_thread *thread)
{
    /* A fleet's threads have only their names. */
    return (struct row_key){{(uintptr_t)thread->process, thread->tid},
                            thread->tid ? NULL : thread->name};
}

bool threads_contain(const struct threads *threads, const struct stored_thread *thread)
{
    return ranking_find(threads->by_thread, key_of(thread));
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
    struct thread_row *row =
        ranking_row(((struct threads *)threads)->by_thread, key_of(&activity->thread));
    if (!row->count || (activity->part == STORE_COUNTERS && activity->named_ns >= row->named_ns)) {
        row->thread = activity->thread;
        row->named_ns = activity->part == STORE_COUNTERS ? activity->named_ns : 0;
        row->count = 1;
    }
    if (activity->part != STORE_CPU_TIMES)
        store_counters_add(&row->counters, &activity->counters);
    else if (activity->cpu.cpu < THREADS_MAX_CPUS)
        add_cpu_time(row, activity->cpu.cpu, activity->cpu.on_cpu_ns);
}

void thread_row_add(struct thread_row *sum, const struct thread_row *term)
{
    sum->count += term->count;
    store_counters_add(&sum->counters, &term->counters);
    for (uint32_t cpu = 0; term->cpu_ns && cpu < term->cpu_ns->len; cpu++)
        add_cpu_time(sum, cpu, g_array_index(term->cpu_ns, uint64_t, cpu));
}

static void merge_thread(void *sum_data, const void *term_data)
{
    struct thread_row *sum = sum_data;
    const struct thread_row *term = term_data;
    if (!sum->count || term->named_ns >= sum->named_ns) {
        sum->thread = term->thread;
        sum->named_ns = term->named_ns;
    }
    thread_row_add(sum, term);
    sum->count = 1;
}

void threads_merge(struct threads *sum, const struct threads *term)
{
    ranking_merge(sum->by_thread, term->by_thread, merge_thread);
}

static void group_threads(struct threads *threads, const struct selection *selection,
                          double runnable_share)
{
    const GPtrArray *rows = ranking_rows(threads->by_thread);
    for (guint i = 0; i < rows->len; i++) {
        const struct thread_row *row = rows->pdata[i];
        struct row_key key = row->ranked.key;
        g_autofree char *pool = NULL;
        if (selection->group == GROUP_POOL) {
            pool = selection_group_name(selection, row->thread.name);
            key = (struct row_key){.numbers = {(uintptr_t)row->thread.process}, .text = pool};
        } else if (selection_merges_processes(selection)) {
            key = (struct row_key){.text = stored_process_name(row->thread.process, selection)};
        }

        struct thread_row *group = ranking_row(threads->groups, key);
        bool is_one_process = !group->count || group->thread.process == row->thread.process;
        group->thread =
            (struct stored_thread){is_one_process ? row->thread.process : NULL,
                                   group->count ? 0 : row->thread.tid, row->thread.name};
        if (group->count > 0 || selection_merges_processes(selection))
            group->thread.name = group->ranked.key.text;
        thread_row_add(group, row);
        group->ranked.weight = (double)group->counters.on_cpu_ns +
                               runnable_share * (double)group->counters.runnable_ns;
    }
}

void threads_finish(struct threads *threads, const struct answer *answer, double runnable_share)
{
    group_threads(threads, answer->selection, runnable_share);
    g_clear_pointer(&threads->by_thread, ranking_free);
    const GPtrArray *rows = ranking_sorted(threads->groups);
    threads->shown = MIN(rows->len, answer->limit);
    for (size_t i = threads->shown; i < rows->len; i++)
        thread_row_add(&threads->rest, rows->pdata[i]);
}

size_t threads_row_count(const struct threads *threads)
{
    return threads->shown + (threads->rest.count > 0);
}

const struct thread_row *threads_row(const struct threads *threads, size_t index)
{
    return index < threads->shown ? ranking_rows(threads->groups)->pdata[index] : &threads->rest;
}

void threads_add_json(const struct threads *threads, row_describer *describe, json_t *json)
{
    json_object_set_new(json, "threads",
                        ranking_to_json(threads->groups, threads->shown, describe, NULL));
    json_object_set_new(json, "omitted", ranking_omitted_json(threads->groups, threads->shown));
    json_object_set_new(json, "rest",
                        threads->rest.count ? describe(&threads->rest, NULL) : json_null());
}

void thread_row_add_cells(const struct thread_row *row, struct table *table)
{
    struct stored_thread thread = row->thread;
    g_autofree char *counted =
        g_strdup_printf("%s (%" G_GUINT64_FORMAT ")", thread.name, row->count);
    if (row->count > 1 || !thread.process)
        thread.name = counted;
    table_cells_of_thread(table, &thread);
}
