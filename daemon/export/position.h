/* How far a target has got, kept in a small file. A batch's bounds are saved before it is first
 * sent, so that after a crash the same batch is made again, and can be recognised. */
#pragma once

#include "store/read/reader.h"

struct position {
    char store_id[40];
    uint64_t after;   /* all buckets up to this one are dealt with */
    int64_t clock_ns; /* the store's collected time at the end of `last` */
    /* The batch under way, if `last` is above `after`. */
    uint64_t last;
    int64_t from_ns;
    int64_t to_ns;
    uint64_t posts_done;
};

/* A file that is missing or unreadable gives the start of history. */
struct position position_load(const char *path);
int position_save(const struct position *position, const char *path, struct error *error);

/* Chooses the next batch, if its time is over: the adjacent buckets that begin in one interval.
 * Adds to `*skipped_ns` the time that expired unsent. Returns 1 if there is a batch, or 0. */
int position_advance(struct position *position, struct store_reader *reader, int64_t interval_ns,
                     int64_t now_ns, int64_t *skipped_ns, struct error *error);
