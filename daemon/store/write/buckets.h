/* Holds in memory the buckets that are not yet sealed in the store. Each write of a bucket replaces
 * the one before, so flushing often costs no space. */
#pragma once

#include "store/file/file.h"
#include "store/series/gc_bitmap.h"
#include "store/series/pack.h"
#include "store/series/slices.h"

struct bucket {
    struct slice slice; /* `to_ns` is how far it is collected, and `sealed` that this is final */
    int64_t end_ns;
    bool changed;
    GArray *rows[SERIES_COUNT];  /* NULL while empty */
    uint64_t kept[SERIES_COUNT]; /* records since the last write, for the lost share */
};

struct buckets {
    GQueue queue; /* oldest first; sealed ones wait here until they are written */
    struct packer packer;
    int64_t length_ns;
    int64_t last_slice;
    int64_t run; /* 0 between runs */
    int64_t run_from_ns;
    int64_t open_from_ns; /* the run is sealed up to here */
    int64_t made_to_ns;   /* and has buckets up to here */
    int64_t clock_ns;     /* time collected before this run */
    int64_t period_ns;
    size_t held_bytes;
};

/* Returns how many rows they held. */
size_t buckets_clear(struct buckets *buckets);

void buckets_start(struct buckets *buckets, int64_t now_ns);

/* Ends the run at `end_ns`, which must be after all its rows, and seals all its buckets. */
void buckets_stop(struct buckets *buckets, int64_t end_ns);

/* Returns the bucket for a time from `open_from_ns` on, making it and those before if need be. */
struct bucket *buckets_at(struct buckets *buckets, int64_t time_ns);

void buckets_append(struct buckets *buckets, struct bucket *bucket, enum series_id series,
                    const struct row *row);

/* Gives each bucket its share of a row that starts at `open_from_ns` or later. */
void buckets_add(struct buckets *buckets, enum series_id series, const struct row *row);

/* Notes that the run is collected up to `now_ns`. */
void buckets_extend(struct buckets *buckets, int64_t now_ns);

/* Seals, in memory, the buckets that end at or before `complete_ns`. */
void buckets_seal(struct buckets *buckets, int64_t complete_ns);

/* Writes a bucket and, if it is sealed, drops it: it must then be the oldest. Returns false, and
 * writes nothing, if the WAL could never hold it; `*too_big` is then its largest series. */
bool buckets_write(struct buckets *buckets, struct bucket *bucket, struct store_file *file,
                   enum series_id *too_big);

/* Removes a series from a bucket. Returns how many rows it had. */
size_t buckets_drop(struct buckets *buckets, struct bucket *bucket, enum series_id id);

/* Removes a bucket's rows in SERIES_LOSSES that have this name. */
void buckets_remove_losses(struct buckets *buckets, struct bucket *bucket, uint64_t name);

void buckets_mark(const struct buckets *buckets, struct gc_bitmap *bitmap);
