/* Reads another process's memory without stopping it. What comes back is untrusted, and may have
 * been changed halfway through the read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct process_memory;

/* Binds to the program that the process now runs: after an exec, an exit or a reuse of the PID,
 * reads fail. It works when only the main thread has exited. */
int process_memory_open(pid_t pid, struct process_memory **out);
void process_memory_close(struct process_memory *memory);

/* Whether the last read failed because the process keeps its memory locked: see mmap_gate.h. */
bool process_memory_is_locked(const struct process_memory *memory);

/* Whether a read would get the lock now. Ask before reading a file of /proc that takes it too. */
bool process_memory_is_free(const struct process_memory *memory);

/* Reads all of `size_bytes`, or returns a negative errno. */
int process_memory_read(const struct process_memory *memory, uint64_t address, void *out,
                        size_t size_bytes);

/* Reads a string that ends within `size_bytes`, terminator included, or returns a negative errno.
 */
int process_memory_read_string(const struct process_memory *memory, uint64_t address, char *out,
                               size_t size_bytes);
