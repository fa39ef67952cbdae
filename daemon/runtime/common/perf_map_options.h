/* How `pilotlight perf-map` spells names, and how often it writes them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

struct perf_map_options {
    struct perf_map_style style;
    bool live; /* write again after each `interval_ns`, until the process exits */
    int64_t interval_ns;
};
