/* The trial is a read at address 0, which takes the lock and then fails. */
#include "process/mmap_gate.h"

#include <fcntl.h>
#include <glib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "process/procfs.h"

/* A process that forks on a saturated host holds the lock for up to a second. Its names are worth
 * that wait. */
#define PATIENCE_NS (2 * NS_PER_SECOND)
/* A hung mount stops many processes at once, and the loop cannot wait that long for each. */
#define SHORT_PATIENCE_NS (50 * NS_PER_MS)
#define IMPATIENCE_NS (30 * NS_PER_SECOND)
#define TRUST_NS (100 * NS_PER_MS)

/* Shared by all gates, since they hold up the same loop. */
static _Atomic int64_t impatient_until_ns;

static void *try_lock(void *pid)
{
    AUTO_FD fd = procfs_open(procfs_live_thread(GPOINTER_TO_INT(pid)), "mem", O_RDONLY);
    char byte;

    return GINT_TO_POINTER(fd >= 0 && pread(fd, &byte, 1, 0) > 0);
}

static bool trial_ends_in_time(struct mmap_gate *gate)
{
    int64_t now_ns = clock_monotonic_ns();
    bool is_patient = now_ns >= impatient_until_ns;
    int64_t deadline_ns = now_ns + (is_patient ? PATIENCE_NS : SHORT_PATIENCE_NS);
    struct timespec deadline = {deadline_ns / NS_PER_SECOND, deadline_ns % NS_PER_SECOND};

    if (pthread_create(&gate->trial, NULL, try_lock, GINT_TO_POINTER(gate->pid)) != 0 ||
        pthread_clockjoin_np(gate->trial, NULL, CLOCK_MONOTONIC, &deadline) == 0)
        return true;
    if (is_patient)
        impatient_until_ns = deadline_ns + IMPATIENCE_NS;
    log_warning("the memory of process %d is locked; its new frames get no names until it is free",
                gate->pid);
    return false;
}

bool mmap_gate_is_stuck(struct mmap_gate *gate)
{
    gate->is_stuck = gate->is_stuck && pthread_tryjoin_np(gate->trial, NULL) != 0;
    return gate->is_stuck;
}

bool mmap_gate_pass(struct mmap_gate *gate, pid_t pid)
{
    if (gate->pid != pid) {
        mmap_gate_clear(gate);
        gate->pid = pid;
    }
    if (clock_monotonic_ns() < gate->open_until_ns)
        return true;
    if (mmap_gate_is_stuck(gate))
        return false;
    gate->is_stuck = !trial_ends_in_time(gate);
    if (!gate->is_stuck)
        gate->open_until_ns = clock_monotonic_ns() + TRUST_NS;
    return !gate->is_stuck;
}

bool mmap_gate_pass_once(pid_t pid)
{
    struct mmap_gate gate = {0};
    bool passed = mmap_gate_pass(&gate, pid);

    mmap_gate_clear(&gate);
    return passed;
}

void mmap_gate_clear(struct mmap_gate *gate)
{
    if (gate->is_stuck)
        pthread_detach(gate->trial);
    *gate = (struct mmap_gate){0};
}
