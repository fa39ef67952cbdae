/* Who had the CPU while the selected threads queued for it, and how much was their own quota. */
#include "view/answer.h"
#include "view/common/ranking.h"

struct contender_row {
    struct ranked ranked; /* weighs the delay */
    const struct stored_process *process;
    uint64_t count;
};

struct contention {
    GHashTable *selected; /* processes */
    struct ranking *processes;
    struct ranking *cgroups;
    uint64_t runnable_ns;
    uint64_t quota_ns;
};

static void add_counters(void *context, const struct stored_activity *activity)
{
    struct contention *contention = context;
    g_hash_table_add(contention->selected, (void *)activity->thread.process);
    contention->runnable_ns += activity->counters.runnable_ns;
    contention->quota_ns += activity->counters.quota_ns;
}

static void charge(struct ranking *rows, struct row_key key, const struct stored_delay *delay)
{
    struct contender_row *row = ranking_row(rows, key);
    row->process = delay->contender;
    row->ranked.weight += (double)delay->delay_ns;
    row->count += delay->count;
}

static void add_delay(void *context, const struct stored_delay *delay)
{
    struct contention *contention = context;
    if (!delay->contender)
        return;
    charge(contention->processes, (struct row_key){.numbers = {delay->contender->id}}, delay);
    charge(contention->cgroups, (struct row_key){.text = delay->contender->about.cgroup}, delay);
}

static json_t *describe_cgroup(const void *data, const void *context)
{
    const struct contender_row *row = data;
    return json_pack("{ss so sI}", "cgroup", row->process->about.cgroup, "delay_ns",
                     json_rounded(row->ranked.weight), "count", (json_int_t)row->count);
}

static json_t *describe_process(const void *data, const void *context)
{
    const struct stored_process *process = ((const struct contender_row *)data)->process;
    const struct contention *contention = context;
    json_t *json = json_pack("{sI sI ss sb}", "process", (json_int_t)process->id, "pid",
                             (json_int_t)process->about.pid, "name", process->about.name, "own",
                             g_hash_table_contains(contention->selected, process));
    json_object_update_new(json, describe_cgroup(data, NULL));
    return json;
}

int contenders_answer(struct answer *answer, struct error *error)
{
    g_autoptr(GHashTable) selected = g_hash_table_new(NULL, NULL);
    g_autoptr(Ranking) processes = ranking_new(sizeof(struct contender_row), NULL);
    g_autoptr(Ranking) cgroups = ranking_new(sizeof(struct contender_row), NULL);
    struct contention contention = {selected, processes, cgroups};
    int result = store_read_activity(answer->reader, &answer->query, STORE_COUNTERS, add_counters,
                                     &contention, error);
    if (result == 0)
        result = store_read_delays(answer->reader, &answer->query, add_delay, &contention, error);
    if (result < 0)
        return result;

    answer_set(answer, "runnable_ns", json_integer((json_int_t)contention.runnable_ns));
    answer_set(answer, "quota_ns", json_integer((json_int_t)contention.quota_ns));
    answer_set(answer, "processes",
               ranking_to_json(processes, answer->limit, describe_process, &contention));
    answer_set(answer, "cgroups", ranking_to_json(cgroups, answer->limit, describe_cgroup, NULL));
    answer_set(answer, "omitted", ranking_omitted(processes, answer->limit));
    return 0;
}
