/* Keeps the caller from waiting without end for another process's mmap lock.
 *
 * Reading a process's memory, `maps` or `map_files` takes that lock, and no signal but a fatal one
 * ends the wait. A process can hold it for as long as a disk or a server hangs. So another thread
 * tries the lock first, and the caller waits for that thread, with a deadline. The answer is
 * trusted for a moment, since a thread for each read would cost more than the read. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* All zero is a new gate. One thread at a time may use it. */
struct mmap_gate {
    pid_t pid;
    int64_t open_until_ns;
    bool is_stuck; /* `trial` is still waiting */
    pthread_t trial;
};

/* Returns false if the lock stayed taken for two seconds (less, soon after another did), and from
 * then on at once, until it has been released. Another `pid` makes the gate start anew. */
bool mmap_gate_pass(struct mmap_gate *gate, pid_t pid);

/* The same for a caller that asks only once. */
bool mmap_gate_pass_once(pid_t pid);

/* Whether the trial that ran out of time is still waiting. */
bool mmap_gate_is_stuck(struct mmap_gate *gate);

void mmap_gate_clear(struct mmap_gate *gate);
