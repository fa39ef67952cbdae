/* What one push covers: the samples of some adjacent buckets, added up over their time. */
#pragma once

#include "store/read/reader.h"

struct batch {
    struct store_reader *reader;
    const char *store_id;
    const char *host;
    const GPtrArray *labels; /* the user's, as NAME=VALUE */
    uint64_t id;             /* that of its last bucket */
    int64_t from_ns;
    int64_t to_ns;
    uint64_t period_ns;
    /* struct stored_sample, ordered by kind, service and process. They have no thread IDs, times or
     * labels that are new for each request. */
    GArray *samples;
    GHashTable *lasting_labels; /* owns their label sets */
};

/* Given the fields up to `to_ns`, reads the buckets after `after` and up to `id`. */
int batch_read(struct batch *batch, uint64_t after, struct error *error);
void batch_clear(struct batch *batch);
typedef struct batch Batch;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)

/* The name of the process's systemd service, or else its own. For g_free(). */
char *batch_service(const struct store_process *process);

/* The samples of one kind that share their labels, under their processes' names. */
struct labelled_profile {
    const struct store_process *process; /* one of them, for the labels */
    struct profile *profile;
    uint8_t id[16]; /* the same whenever it is sent, as a UUID */
};

/* What a target calls the labels that we set. */
struct label_names {
    const char *host;
    const char *service;
    const char *unit;
    const char *container;
};

/* Calls `visit` with one array of `struct labelled_profile` after another, each small enough for
 * one request, until one call fails. `series` is NULL, or the names of a target that makes series
 * of samples' labels too, and so needs their keys to be plain and apart from those. */
int batch_split(const struct batch *batch, const struct label_names *series,
                int (*visit)(const struct batch *batch, const GArray *profiles, void *context,
                             struct error *error),
                void *context, struct error *error);

/* Returns names and values, alternating, without the labels that are empty. */
GPtrArray *batch_labels(const struct batch *batch, const struct store_process *process,
                        const struct label_names *names);
