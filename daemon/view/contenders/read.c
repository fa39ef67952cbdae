/* Fills a table of contenders from a store's counters and delays. */
#include "view/contenders/contenders.h"

static void add_counters(void *context, const struct stored_activity *activity)
{
    struct contenders *contenders = context;
    g_hash_table_add(contenders->selected, (void *)activity->thread.process);
    contenders->runnable_ns += activity->counters.runnable_ns;
    contenders->quota_ns += activity->counters.quota_ns;
    contenders->stolen_ns += activity->counters.stolen_ns;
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
    struct contenders *contenders = context;
    if (!delay->contender)
        return;
    struct row_key key = {.numbers = {(uintptr_t)delay->contender}};
    const struct selection *selection = contenders->answer.selection;
    if (selection_merges_processes(selection))
        key = (struct row_key){.text = stored_process_name(delay->contender, selection)};
    charge(contenders->processes, key, delay);
    /* A fleet's contenders are services, which have neither. */
    if (delay->contender->about.pid || *delay->contender->about.cgroup)
        charge(contenders->cgroups, (struct row_key){.text = delay->contender->about.cgroup},
               delay);
    charge(contenders->pairs,
           (struct row_key){{(uintptr_t)delay->contender}, delay->thread.process->about.name},
           delay);
}

int contenders_read(void *answer, const struct answer_source *source, struct error *error)
{
    const struct store_query query = {((struct answer *)answer)->selection};
    answer_charge_rows(answer, source, ((struct contenders *)answer)->processes, 0,
                       ANSWER_JSON_ROW_BYTES);
    answer_charge_rows(answer, source, ((struct contenders *)answer)->pairs, 0, 0);
    return store_read_activity(source->reader, &query, STORE_COUNTERS, add_counters, answer, error)
               ?: store_read_delays(source->reader, &query, add_delay, answer, error);
}
