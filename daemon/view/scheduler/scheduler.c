/* Makes, merges and finishes the scheduler's answer. */
#include "view/scheduler/scheduler.h"

static void init(void *answer)
{
    threads_init(&((struct scheduler *)answer)->threads);
}

static void clear(void *answer)
{
    threads_clear(&((struct scheduler *)answer)->threads);
}

static int merge(void *sum_data, const void *term_data, struct error *error)
{
    struct scheduler *sum = sum_data;
    const struct scheduler *term = term_data;
    threads_merge(&sum->threads, &term->threads);
    return 0;
}

static int finish(void *answer, struct error *error)
{
    struct scheduler *scheduler = answer;
    struct thread_row all = {0};
    threads_finish(&scheduler->threads, answer, 1);
    for (size_t i = 0; i < threads_row_count(&scheduler->threads); i++)
        thread_row_add(&all, threads_row(&scheduler->threads, i));
    scheduler->latency = latency_from_counters(&all.counters);
    return 0;
}

const struct view scheduler_view = {
    .name = "scheduler",
    .sources = STORE_FROM_COUNTERS,
    .title = "Thread scheduling states",
    .size = sizeof(struct scheduler),
    .limits = {[FORM_JSON] = 20000, [FORM_TEXT] = 30, [FORM_PICTURE] = 60},
    .init = init,
    .clear = clear,
    .read = scheduler_read,
    .merge = merge,
    .finish = finish,
    .add_json = scheduler_add_json,
    .write_text = scheduler_write_text,
    .draw = scheduler_draw,
};
