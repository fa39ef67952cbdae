/* Admits or queues requests, by counters under one lock. Flushes have a separate lock, which is
 * held while the collector works. */
#include "http/gate.h"

#include <glib.h>
#include <poll.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/log.h"

#define FLUSH_SPACING_NS (100 * NS_PER_MS)
/* While the collector is stuck, queries should not each wait long for it. */
#define SHORT_PATIENCE_SECONDS 3
#define CLOSE_CHECK_MS 200

struct gate {
    GMutex lock;
    GCond changed;
    unsigned running;
    unsigned queued;
    unsigned waiting;
    int64_t held_bytes;
    int closed; /* atomic, as is the next */
    int collector_is_silent;

    GMutex flush_lock;
    int64_t flush_began_ns;
    int flush_result;
    struct error flush_error;
};

struct gate *gate_new(void)
{
    struct gate *gate = g_new0(struct gate, 1);
    g_mutex_init(&gate->lock);
    g_mutex_init(&gate->flush_lock);
    g_cond_init(&gate->changed);
    return gate;
}

void gate_free(struct gate *gate)
{
    g_mutex_clear(&gate->lock);
    g_mutex_clear(&gate->flush_lock);
    g_cond_clear(&gate->changed);
    g_free(gate);
}

void gate_close(struct gate *gate)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gate->lock);
    g_atomic_int_set(&gate->closed, true);
    g_cond_broadcast(&gate->changed);
}

static int watch_socket(struct gate *gate, int socket, int64_t end_ns, struct error *error)
{
    struct pollfd client = {.fd = socket, .events = POLLRDHUP};
    for (int64_t left_ns; (left_ns = end_ns - clock_monotonic_ns()) > 0;) {
        if (g_atomic_int_get(&gate->closed))
            return error_set(error, -ECANCELED, "the server is stopping");
        if (poll(&client, 1, (int)MIN(left_ns / NS_PER_MS + 1, CLOSE_CHECK_MS)) > 0)
            return error_set(error, -ECANCELED, "seconds: keep the connection open while waiting");
    }
    return 0;
}

int gate_wait(struct gate *gate, int socket, int64_t duration_ns, struct error *error)
{
    g_mutex_lock(&gate->lock);
    bool has_room = ++gate->waiting <= GATE_WAITS;
    g_mutex_unlock(&gate->lock);

    int result = has_room ? watch_socket(gate, socket, clock_monotonic_ns() + duration_ns, error)
                          : error_set(error, -EBUSY,
                                      "seconds: %d requests are waiting already; "
                                      "ask for a past range with from and to",
                                      GATE_WAITS);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gate->lock);
    gate->waiting--;
    return result;
}

static bool has_turn(const struct gate *gate)
{
    return gate->running < GATE_QUERIES && gate->held_bytes < (int64_t)GATE_ANSWER_BYTES;
}

int gate_enter(struct gate *gate, int64_t patience_ns, struct error *error)
{
    int64_t end_us = g_get_monotonic_time() + patience_ns / NS_PER_US;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gate->lock);
    bool in_time = ++gate->queued <= GATE_QUEUE;
    while (in_time && !has_turn(gate) && !gate->closed)
        in_time = g_cond_wait_until(&gate->changed, &gate->lock, end_us);
    gate->queued--;

    if (gate->closed)
        return error_set(error, -ECANCELED, "the server is stopping");
    if (!has_turn(gate))
        return error_set(error, -EBUSY, "the server is busy with other queries; try again shortly");
    gate->running++;
    return 0;
}

void gate_leave(struct gate *gate)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gate->lock);
    gate->running--;
    g_cond_signal(&gate->changed);
}

void gate_hold(struct gate *gate, int64_t bytes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gate->lock);
    bool was_full = gate->held_bytes >= (int64_t)GATE_ANSWER_BYTES;
    gate->held_bytes += bytes;
    if (was_full)
        g_cond_broadcast(&gate->changed);
}

bool gate_try_hold(struct gate *gate, size_t bytes)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gate->lock);
    bool has_room = (size_t)gate->held_bytes + bytes <= GATE_ALL_ANSWERS_BYTES;

    if (has_room)
        gate->held_bytes += (int64_t)bytes;
    return has_room;
}

int gate_ask(struct gate *gate, int control_fd, enum control_verb verb, json_t **answer,
             struct error *error)
{
    int patience_seconds = g_atomic_int_get(&gate->collector_is_silent) ? SHORT_PATIENCE_SECONDS
                                                                        : CONTROL_PATIENCE_SECONDS;
    int result = control_call_within(control_fd, patience_seconds, &(struct control_request){verb},
                                     answer, error);
    bool is_silent = result == -ETIMEDOUT;

    if (g_atomic_int_compare_and_exchange(&gate->collector_is_silent, !is_silent, is_silent) &&
        is_silent)
        log_warning("%s; answers show the newest time as a gap", error->message);
    return result;
}

int gate_flush(struct gate *gate, int control_fd, struct error *error)
{
    int64_t asked_ns = clock_monotonic_ns();
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gate->flush_lock);
    if (gate->flush_began_ns < asked_ns) {
        int64_t pause_ns = gate->flush_began_ns + FLUSH_SPACING_NS - clock_monotonic_ns();
        g_usleep((gulong)(MAX(pause_ns, 0) / NS_PER_US));
        gate->flush_began_ns = clock_monotonic_ns();
        gate->flush_result = gate_ask(gate, control_fd, CONTROL_FLUSH, NULL, &gate->flush_error);
    }
    *error = gate->flush_error;
    return gate->flush_result;
}
