/* What one push covers: the samples of some adjacent buckets, added up over their time. */
#pragma once

#include "store/read/reader.h"

struct batch {
    struct store_reader *reader;
    const char *store_id;
    const char *host;
    const GPtrArray *labels; /* the user's, as NAME=VALUE */
    int64_t rows_a_second;   /* the most that a target which resamples should send; 0 for all */
    uint64_t after;          /* the ID of the bucket before its first */
    uint64_t id;             /* that of its last bucket */
    int64_t from_ns;
    int64_t to_ns;
    uint64_t period_ns;
    /* struct stored_sample, ordered by kind, name and process. They have no thread IDs, times or
     * labels that are new for each request. */
    GArray *samples;
    GHashTable *lasting_labels; /* owns their label sets */
};

/* Given the fields up to `to_ns`, reads the samples. */
int batch_read(struct batch *batch, struct error *error);
void batch_clear(struct batch *batch);
typedef struct batch Batch;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)
