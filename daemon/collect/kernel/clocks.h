/* A cpu-clock perf event on each online CPU, which runs the sampling program. */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>

#include "base/error.h"
#include "collect/common/timebase.h"
#include "store/writer.h"

struct clocks;

struct clocks *clocks_new(struct store_writer *writer, const struct timebase *timebase,
                          struct bpf_program *program);
void clocks_free(struct clocks *clocks);

/* Also stores the CPUs' topology. */
int clocks_start(struct clocks *clocks, uint64_t period_ns, struct error *error);
void clocks_stop(struct clocks *clocks);

/* Follows CPUs that have gone offline or come back, and marks the timeline. The kernel does not
 * revive an event whose CPU was away, however briefly. Returns whether any CPU came. */
bool clocks_follow_hotplug(struct clocks *clocks, uint64_t now_ns);

unsigned clocks_count(const struct clocks *clocks);

/* Returns the descriptor of a disabled event, or a negative errno. */
int clocks_open_event(int cpu, uint64_t period_ns);
