/* The map of a JVM's code that `perf` reads, spelt as perf-map-agent spells it. */
#pragma once

#include "runtime/common/perf_map_options.h"
#include "runtime/hotspot/catalog.h"

/* A line "START SIZE NAME" for each piece of code now in the cache. No two overlap. */
GString *perf_map_build(const struct jvm *jvm, struct catalog *catalog,
                        const struct perf_map_style *style);

/* Replaces /tmp/perf-PID.map in the process's own namespaces. Acts as its user, and follows no
 * link. */
int perf_map_install(pid_t pid, const GString *map, struct error *error);

/* The `write_perf_map` of struct runtime. */
int perf_map_write(pid_t pid, const struct process_memory *memory,
                   const struct perf_map_options *options, struct error *error);
