/* How busy each CPU is, from /proc/stat. Under a scope, this is all that is known of the threads
 * outside it. */
#pragma once

#include "collect/common/timebase.h"
#include "store/write/record.h"

/* Start from zeroes. */
struct cpu_load {
    GArray *idle_ns; /* uint64_t by CPU, at the last reading; 0 for one that was offline */
    uint64_t read_ns;
};

/* Stores each CPU's busy time since the last reading, unless that is under `interval_ns` old. */
void cpu_load_store(struct cpu_load *load, struct store_writer *writer,
                    const struct timebase *timebase, uint64_t interval_ns);

/* Forgets the last reading. */
void cpu_load_clear(struct cpu_load *load);
