/* Runs the BPF iterator that takes blocked threads' stacks. It could fill its ring faster than the
 * collector drains, so it is read one byte, which is one stack, at a time. */
#include "collect/kernel/blocked_stacks.h"

#include <bpf/bpf.h>
#include <glib.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/log.h"

struct blocked_stacks {
    struct collector_bpf *bpf;
    struct bpf_link *link;
    GThread *thread;
    GMutex lock; /* over all that follows */
    GCond changed;
    struct thread_poll_orders orders;
    uint64_t requested;
    uint64_t done;
    uint64_t drains;
    bool stopping;
};

/* Called with the lock held, which it lets go while the kernel works. */
static void take_blocked_stacks(struct blocked_stacks *blocked_stacks)
{
    AUTO_FD fd = bpf_iter_create(bpf_link__fd(blocked_stacks->link));

    blocked_stacks->bpf->bss->blocked_stacks_orders = blocked_stacks->orders;
    blocked_stacks->orders = (struct thread_poll_orders){0};
    if (fd < 0)
        log_warning("cannot read the stacks of blocked threads: %s", g_strerror(-fd));
    for (bool more = fd >= 0; more && !blocked_stacks->stopping;) {
        uint64_t drains = blocked_stacks->drains;
        uint8_t ring_is_filling = false;
        ssize_t length;

        g_mutex_unlock(&blocked_stacks->lock);
        length = read(fd, &ring_is_filling, 1);
        more = length > 0 || (length < 0 && errno == EAGAIN);
        g_mutex_lock(&blocked_stacks->lock);
        while (ring_is_filling && blocked_stacks->drains == drains && !blocked_stacks->stopping)
            g_cond_wait(&blocked_stacks->changed, &blocked_stacks->lock);
    }
}

static gpointer serve(gpointer data)
{
    struct blocked_stacks *blocked_stacks = data;
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    g_mutex_lock(&blocked_stacks->lock);
    while (!blocked_stacks->stopping) {
        uint64_t ticket = blocked_stacks->requested;

        if (ticket == blocked_stacks->done) {
            g_cond_wait(&blocked_stacks->changed, &blocked_stacks->lock);
            continue;
        }
        take_blocked_stacks(blocked_stacks);
        blocked_stacks->done = ticket;
    }
    g_mutex_unlock(&blocked_stacks->lock);
    return NULL;
}

int blocked_stacks_new(struct collector_bpf *bpf, struct blocked_stacks **out, struct error *error)
{
    struct bpf_link *link = bpf_program__attach_iter(bpf->progs.take_blocked_stacks, NULL);
    struct blocked_stacks *blocked_stacks;

    if (!link)
        return error_set(
            error, error_from_errno(),
            "cannot attach the iterator over blocked threads (%m); try --disable offcpu");
    *out = blocked_stacks = g_new0(struct blocked_stacks, 1);
    blocked_stacks->bpf = bpf;
    blocked_stacks->link = link;
    g_mutex_init(&blocked_stacks->lock);
    g_cond_init(&blocked_stacks->changed);
    blocked_stacks->thread = g_thread_new("sweeper", serve, blocked_stacks);
    return 0;
}

void blocked_stacks_free(struct blocked_stacks *blocked_stacks)
{
    g_mutex_lock(&blocked_stacks->lock);
    blocked_stacks->stopping = true;
    g_cond_signal(&blocked_stacks->changed);
    g_mutex_unlock(&blocked_stacks->lock);
    g_thread_join(blocked_stacks->thread);
    g_cond_clear(&blocked_stacks->changed);
    g_mutex_clear(&blocked_stacks->lock);
    bpf_link__destroy(blocked_stacks->link);
    g_free(blocked_stacks);
}

void blocked_stacks_widen_span(struct time_span *span, struct time_span other)
{
    if (!span->first_ns || (other.first_ns && other.first_ns < span->first_ns))
        span->first_ns = other.first_ns;
    span->last_ns = MAX(span->last_ns, other.last_ns);
}

uint64_t blocked_stacks_request(struct blocked_stacks *blocked_stacks,
                                const struct thread_poll_orders *orders)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&blocked_stacks->lock);

    blocked_stacks->orders.time_ns = orders->time_ns;
    blocked_stacks->orders.stack_before_ns =
        MAX(blocked_stacks->orders.stack_before_ns, orders->stack_before_ns);
    blocked_stacks_widen_span(&blocked_stacks->orders.retake, orders->retake);
    blocked_stacks->orders.flags |= orders->flags;
    g_cond_signal(&blocked_stacks->changed);
    return ++blocked_stacks->requested;
}

bool blocked_stacks_is_done(struct blocked_stacks *blocked_stacks, uint64_t ticket)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&blocked_stacks->lock);

    return blocked_stacks->done >= ticket;
}

void blocked_stacks_note_drain(struct blocked_stacks *blocked_stacks)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&blocked_stacks->lock);

    blocked_stacks->drains++;
    if (blocked_stacks->done < blocked_stacks->requested)
        g_cond_signal(&blocked_stacks->changed);
}
