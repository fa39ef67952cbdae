/* Decides at which moment a level is read.
 *
 * It is the end of the range, and only processes that lived then count. If none has a reading, it
 * is the moment at which the last selected process ended, so that a level outlives its process. */
#include "base/clock.h"
#include "store/read/select.h"

/* A command's processes end one after another, and all of them count. */
#define ENDED_TOGETHER_NS NS_PER_SECOND

struct level_moment {
    struct selector *selector;
    const struct scan *scan;
    int64_t alive_ns; /* a process that had ended by then is left out */
    int64_t last_exit_ns;
    bool has_rows;
};

static int64_t exit_of(const struct level_moment *moment, uint64_t process)
{
    return reader_process(moment->selector->reader, process)->process.about.exited_ns;
}

static bool wants_living(void *context, uint64_t process)
{
    const struct level_moment *moment = context;
    int64_t exited_ns = exit_of(moment, process);

    return (!exited_ns || exited_ns >= moment->alive_ns) &&
           moment->scan->wants_process(moment->scan->context, process);
}

static void pass_row(void *context, struct row *row)
{
    struct level_moment *moment = context;

    moment->has_rows = true;
    moment->scan->visit(moment->scan->context, row);
}

static void note_exit(void *context, struct row *row)
{
    struct level_moment *moment = context;
    int64_t exited_ns = exit_of(moment, row->cells[CELL_PROCESS]);

    if (exited_ns <= moment->scan->to_ns)
        moment->last_exit_ns = MAX(moment->last_exit_ns, exited_ns);
}

/* Reads the level just before `end_ns`, or before the last time until then that was collected. */
static void read_before(struct level_moment *moment, int64_t end_ns, int64_t grace_ns)
{
    const GArray *plan = moment->selector->plan;
    guint last = plan->len - 1;
    struct scan living = *moment->scan;

    while (last > 0 && g_array_index(plan, struct slice, last).from_ns >= end_ns)
        last--;

    const struct slice *slice = &g_array_index(plan, struct slice, last);

    end_ns = MIN(end_ns, slice->to_ns);
    moment->alive_ns = end_ns - grace_ns;
    living.wants_process = wants_living;
    living.visit = pass_row;
    living.context = moment;
    scan_level(&living, slice->run, end_ns);
}

void selector_run_level(struct selector *selector, const struct scan *scan)
{
    struct level_moment moment = {selector, scan, .alive_ns = scan->from_ns};
    struct scan lives = {scan->sql,   scan->packer, SERIES_MEMORY, 0,      scan->from_ns,
                         scan->to_ns, wants_living, note_exit,     &moment};

    if (selector->plan->len == 0)
        return;
    read_before(&moment, scan->to_ns, 0);
    moment.alive_ns = scan->from_ns;
    for (guint i = 0; !moment.has_rows && i < selector->plan->len; i++)
        scan_slice(&lives, &g_array_index(selector->plan, struct slice, i));
    if (moment.last_exit_ns > scan->from_ns)
        read_before(&moment, moment.last_exit_ns, ENDED_TOGETHER_NS);
}
