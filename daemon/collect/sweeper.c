/* The iterator runs only while it is read, so reading one byte at a time paces it. */
#include "collect/sweeper.h"

#include <bpf/bpf.h>
#include <glib.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/log.h"

struct sweeper {
    struct collector_bpf *bpf;
    struct bpf_link *link;
    GThread *thread;
    GMutex lock; /* over all that follows */
    GCond changed;
    struct census_orders orders;
    uint64_t requested;
    uint64_t done;
    uint64_t drains;
    bool stopping;
};

/* Called with the lock held, which it lets go while the kernel works. */
static void sweep(struct sweeper *sweeper)
{
    AUTO_FD fd = bpf_iter_create(bpf_link__fd(sweeper->link));

    sweeper->bpf->bss->sweep_orders = sweeper->orders;
    sweeper->orders = (struct census_orders){0};
    if (fd < 0)
        log_warning("cannot read the stacks of blocked threads: %s", g_strerror(-fd));
    for (bool more = fd >= 0; more && !sweeper->stopping;) {
        uint64_t drains = sweeper->drains;
        uint8_t ring_is_filling = false;
        ssize_t length;

        g_mutex_unlock(&sweeper->lock);
        length = read(fd, &ring_is_filling, 1);
        more = length > 0 || (length < 0 && errno == EAGAIN);
        g_mutex_lock(&sweeper->lock);
        while (ring_is_filling && sweeper->drains == drains && !sweeper->stopping)
            g_cond_wait(&sweeper->changed, &sweeper->lock);
    }
}

static gpointer serve(gpointer data)
{
    struct sweeper *sweeper = data;
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    g_mutex_lock(&sweeper->lock);
    while (!sweeper->stopping) {
        uint64_t ticket = sweeper->requested;

        if (ticket == sweeper->done) {
            g_cond_wait(&sweeper->changed, &sweeper->lock);
            continue;
        }
        sweep(sweeper);
        sweeper->done = ticket;
    }
    g_mutex_unlock(&sweeper->lock);
    return NULL;
}

int sweeper_new(struct collector_bpf *bpf, struct sweeper **out, struct error *error)
{
    struct bpf_link *link = bpf_program__attach_iter(bpf->progs.sweep, NULL);
    struct sweeper *sweeper;

    if (!link)
        return error_set(
            error, error_from_errno(),
            "cannot attach the iterator over blocked threads (%m); try --disable offcpu");
    *out = sweeper = g_new0(struct sweeper, 1);
    sweeper->bpf = bpf;
    sweeper->link = link;
    g_mutex_init(&sweeper->lock);
    g_cond_init(&sweeper->changed);
    sweeper->thread = g_thread_new("sweeper", serve, sweeper);
    return 0;
}

void sweeper_free(struct sweeper *sweeper)
{
    g_mutex_lock(&sweeper->lock);
    sweeper->stopping = true;
    g_cond_signal(&sweeper->changed);
    g_mutex_unlock(&sweeper->lock);
    g_thread_join(sweeper->thread);
    g_cond_clear(&sweeper->changed);
    g_mutex_clear(&sweeper->lock);
    bpf_link__destroy(sweeper->link);
    g_free(sweeper);
}

void sweeper_widen_span(struct time_span *span, struct time_span other)
{
    if (!span->first_ns || (other.first_ns && other.first_ns < span->first_ns))
        span->first_ns = other.first_ns;
    span->last_ns = MAX(span->last_ns, other.last_ns);
}

uint64_t sweeper_request(struct sweeper *sweeper, const struct census_orders *orders)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sweeper->lock);

    sweeper->orders.time_ns = orders->time_ns;
    sweeper->orders.stack_before_ns = MAX(sweeper->orders.stack_before_ns, orders->stack_before_ns);
    sweeper_widen_span(&sweeper->orders.retake, orders->retake);
    sweeper->orders.flags |= orders->flags;
    g_cond_signal(&sweeper->changed);
    return ++sweeper->requested;
}

bool sweeper_is_done(struct sweeper *sweeper, uint64_t ticket)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sweeper->lock);

    return sweeper->done >= ticket;
}

void sweeper_note_drain(struct sweeper *sweeper)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sweeper->lock);

    sweeper->drains++;
    if (sweeper->done < sweeper->requested)
        g_cond_signal(&sweeper->changed);
}
