/* Looks at the rings on a timer. Waiting for their wake-ups would take those of the perf rings
 * away from the loop. */
#include "collect/standby.h"

#include "collect/kernel/live_records.h"
#include "process/live_processes.h"

#define INTERVAL_US (200 * G_TIME_SPAN_MILLISECOND)

struct standby {
    struct record_source *records;
    struct process_source *processes;
    GAsyncQueue *stop; /* any item ends the thread */
    GThread *thread;
};

static gpointer watch(gpointer data)
{
    struct standby *standby = data;

    while (!g_async_queue_timeout_pop(standby->stop, INTERVAL_US)) {
        live_records_rescue(standby->records);
        live_processes_rescue(standby->processes);
    }
    return NULL;
}

struct standby *standby_start(struct record_source *records, struct process_source *processes)
{
    struct standby *standby = g_new(struct standby, 1);

    *standby = (struct standby){records, processes, g_async_queue_new()};
    standby->thread = g_thread_new("standby", watch, standby);
    return standby;
}

void standby_stop(struct standby *standby)
{
    g_async_queue_push(standby->stop, standby);
    g_thread_join(standby->thread);
    g_async_queue_unref(standby->stop);
    g_free(standby);
}
