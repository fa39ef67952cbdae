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
    struct sweep_debt {
        int64_t rows; /* that the last sweep read */
        int64_t ended_ns;
        uint64_t entries; /* that the dictionaries had been given by then */
    } sweep_debt;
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

void writer_begin_run(struct store_writer *writer, int64_t now_ns);
void writer_end_run(struct store_writer *writer, enum store_event_kind why, const char *text);

/* Opens the store, or a new one in place of a corrupt one. */
int writer_attach(struct store_writer *writer, struct error *error);

/* Drops what is held if it does not fit although all history has gone. */
void writer_give_up_held(struct store_writer *writer);

/* Handles a failure that has stuck to the connection, if any, and returns it. */
int writer_recover(struct store_writer *writer, struct error *error);

/* Adds an event to the journal. */
void writer_add_event(struct store_writer *writer, const struct store_event *event);

/* Abandons any roll-up or sweep that is under way. */
void writer_cancel_maintenance(struct store_writer *writer);
