/* A batch as labelled profiles, for the targets that keep series. */
#pragma once

#include "export/batch.h"

/* The samples of one kind that share their labels, under their processes' names. */
struct labelled_profile {
    const struct store_process *process; /* one of them or a stand-in, for the labels */
    struct profile *profile;
    uint8_t id[16]; /* the same whenever it is sent, as a UUID */
};

/* What a target calls the labels that we set; NULL for one that it does without. */
struct label_names {
    const char *host;
    const char *service;
    const char *unit;
    const char *container;
    const char *container_name;
    const char *container_in_pod; /* its name there */
    const char *pod;
    const char *pod_namespace;
    const char *workload;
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
