/* A writer's state, shared by the files that record, write and maintain. */
#pragma once

#include "store/write/buckets.h"
#include "store/write/label_interner.h"
#include "store/write/live.h"
#include "store/write/object_interner.h"
#include "store/write/options.h"
#include "store/write/record.h"
#include "store/write/thinning.h"

struct rollup;
struct gc;

struct store_writer {
    struct store_options options; /* owns its strings */
    struct store_file file;
    GPtrArray *write_queue;
    struct dictionary dictionary;
    struct thinning thinning;
    struct label_interner labels;
    struct object_interner objects;
    struct live live;
    struct buckets buckets;
    struct rollup *rollup; /* these two are NULL unless under way */
    struct gc *gc;
    struct gc_debt {
        int64_t rows; /* that the last garbage collection read */
        int64_t ended_ns;
        uint64_t entries; /* the sum of the dictionaries' last IDs at that time */
    } gc_debt;
    char *set_aside;   /* where a corrupt store went, until there is a new one */
    bool has_expired;  /* slices were removed, so waits and events may be due too */
    bool started;      /* by the caller; the buckets have no run while records are dropped */
    int64_t latest_ns; /* of any record or flush since then */
    uint64_t dropped_in_gap;
    struct store_status status;
    struct error problem;
    struct error maintenance_problem;
    struct error warnings[STORE_WARNING_COUNT];
};

/* Adds an event to the write queue. */
void writer_add_event(struct store_writer *writer, const struct store_event *event);
