/* The inside of a writer, shared by the files that record, write and maintain. */
#pragma once

#include "store/buckets.h"
#include "store/live.h"
#include "store/writer.h"

struct rollup;
struct sweep;

struct store_writer {
    struct store_options options; /* owns its strings */
    struct store_file file;
    GPtrArray *journal;
    struct dictionary dictionary;
    struct live live;
    struct buckets buckets;
    struct rollup *rollup; /* these two are NULL unless under way */
    struct sweep *sweep;
    char *set_aside;   /* where a corrupt store went, until there is a new one */
    bool has_expired;  /* slices, since waits and events last were */
    bool started;      /* by the caller; the buckets have no run while records are dropped */
    int64_t latest_ns; /* of any record or flush since then */
    int64_t retry_ns;  /* after a failure, when to write again */
    uint64_t dropped_in_gap;
    struct store_status status;
    struct error problem;
    struct error maintenance_problem;
};

/* Handles a failure that has stuck to the connection, if any, and returns it. */
int writer_recover(struct store_writer *writer, struct error *error);

/* Adds an event to the journal. */
void writer_add_event(struct store_writer *writer, const struct store_event *event);

/* Abandons any roll-up or sweep that is under way. */
void writer_cancel_maintenance(struct store_writer *writer);
