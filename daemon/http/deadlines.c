/* Keeps a deadline for each socket. One thread sleeps until the earliest, and shuts that socket
 * down. */
#include "http/deadlines.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

struct deadlines {
    GMutex lock;
    GCond changed;
    GHashTable *by_socket; /* to GLib's monotonic time, in microseconds */
    GThread *thread;
    int64_t wake_us;
    bool stopping;
};

/* Returns the earliest deadline that is still ahead. */
static int64_t hang_up_on_late_clients(GHashTable *by_socket)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t earliest_us = INT64_MAX;
    GHashTableIter iterator;
    void *socket = NULL;
    void *deadline = NULL;
    g_hash_table_iter_init(&iterator, by_socket);
    while (g_hash_table_iter_next(&iterator, &socket, &deadline)) {
        int64_t deadline_us = *(int64_t *)deadline;
        if (deadline_us > now_us) {
            earliest_us = MIN(earliest_us, deadline_us);
            continue;
        }
        shutdown(GPOINTER_TO_INT(socket), SHUT_RDWR);
        g_hash_table_iter_remove(&iterator);
    }
    return earliest_us;
}

static void *enforce_deadlines(void *data)
{
    struct deadlines *deadlines = data;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&deadlines->lock);
    while (!deadlines->stopping) {
        deadlines->wake_us = hang_up_on_late_clients(deadlines->by_socket);
        g_cond_wait_until(&deadlines->changed, &deadlines->lock, deadlines->wake_us);
    }
    return NULL;
}

struct deadlines *deadlines_new(void)
{
    struct deadlines *deadlines = g_new0(struct deadlines, 1);
    g_mutex_init(&deadlines->lock);
    g_cond_init(&deadlines->changed);
    deadlines->by_socket = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    deadlines->thread = g_thread_new("deadlines", enforce_deadlines, deadlines);
    return deadlines;
}

void deadlines_free(struct deadlines *deadlines)
{
    g_mutex_lock(&deadlines->lock);
    deadlines->stopping = true;
    g_cond_signal(&deadlines->changed);
    g_mutex_unlock(&deadlines->lock);
    g_thread_join(deadlines->thread);

    g_hash_table_unref(deadlines->by_socket);
    g_cond_clear(&deadlines->changed);
    g_mutex_clear(&deadlines->lock);
    g_free(deadlines);
}

void deadlines_set(struct deadlines *deadlines, int socket, int64_t allowed_ns)
{
    int64_t deadline_us = g_get_monotonic_time() + allowed_ns / 1000;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&deadlines->lock);
    g_hash_table_insert(deadlines->by_socket, GINT_TO_POINTER(socket),
                        g_memdup2(&deadline_us, sizeof deadline_us));
    if (deadline_us < deadlines->wake_us)
        g_cond_signal(&deadlines->changed);
}

void deadlines_forget(struct deadlines *deadlines, int socket)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&deadlines->lock);
    g_hash_table_remove(deadlines->by_socket, GINT_TO_POINTER(socket));
}
