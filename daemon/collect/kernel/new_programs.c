/* Waits for the ring of new programs, or for the order to stop. */
#include "collect/kernel/new_programs.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "bpf/records/new_program.h"

enum {
    NEW_FOR_SECONDS = 600,
    MINOR_BITS = 20,
};

struct new_programs {
    struct collector_bpf *bpf;
    struct kept_programs *kept;
    struct ring_buffer *ring;
    int stop_fd;
    GThread *thread;
};

static int keep(void *data, void *record, size_t size_bytes)
{
    const struct new_program *program = record;

    kept_programs_add(data, (pid_t)program->pid,
                      makedev(program->device >> MINOR_BITS, program->device % (1U << MINOR_BITS)),
                      program->inode);
    return 0;
}

static gpointer watch(gpointer data)
{
    struct new_programs *programs = data;
    struct pollfd fds[] = {{programs->stop_fd, POLLIN},
                           {bpf_map__fd(programs->bpf->maps.new_program_ring), POLLIN}};

    while (poll(fds, G_N_ELEMENTS(fds), -1) < 0 || !fds[0].revents)
        ring_buffer__consume(programs->ring);
    return NULL;
}

int new_programs_start(struct collector_bpf *bpf, struct kept_programs *kept,
                       struct new_programs **out, struct error *error)
{
    AUTO_FD stop_fd = eventfd(0, EFD_CLOEXEC);
    struct ring_buffer *ring =
        stop_fd < 0 ? NULL
                    : ring_buffer__new(bpf_map__fd(bpf->maps.new_program_ring), keep, kept, NULL);

    if (!ring)
        return error_set(error, error_from_errno(), "cannot follow new programs (%m)");
    *out = g_new(struct new_programs, 1);
    **out = (struct new_programs){bpf, kept, ring, g_steal_fd(&stop_fd)};
    new_programs_begin_round(*out);
    (*out)->thread = g_thread_new("new-programs", watch, *out);
    return 0;
}

void new_programs_stop(struct new_programs *programs)
{
    eventfd_write(programs->stop_fd, 1);
    g_thread_join(programs->thread);
    ring_buffer__free(programs->ring);
    close(programs->stop_fd);
    g_free(programs);
}

void new_programs_begin_round(struct new_programs *programs)
{
    programs->bpf->bss->new_program_since_s = clock_unix_ns() / NS_PER_SECOND - NEW_FOR_SECONDS;
    programs->bpf->bss->new_program_round++;
    kept_programs_mark(programs->kept, false);
}
