/* The map of a JVM's code that `perf` reads, spelt as perf-map-agent spells it. */
#pragma once

#include "runtime/hotspot/catalog.h"

struct perf_map_style {
    bool signatures;
    bool source_positions;
    bool dotted_classes;
    bool clean_classes;
    bool unfold;        /* "inlined in root" */
    bool unfold_simple; /* "inlined" */
    bool unfold_all;    /* "root->middle->inlined" */
    bool semicolons;    /* in place of "->" */
    bool annotate;      /* with _[j] and _[i] */
};

/* A line "START SIZE NAME" for each piece of code now in the cache. No two overlap. */
GString *perf_map_build(const struct jvm *jvm, struct catalog *catalog,
                        const struct perf_map_style *style);

/* Replaces /tmp/perf-PID.map in the process's own namespaces. Acts as its user, and follows no
 * link. */
int perf_map_install(pid_t pid, const GString *map, struct error *error);
