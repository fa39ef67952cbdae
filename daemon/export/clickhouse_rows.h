/* All that ClickHouse gets of a batch, added up over its buckets. */
#pragma once

#include "export/batch.h"
#include "store/read/sample_set.h"

enum {
    ROWS_HOLD = KIND_COUNT,
    ROWS_DELAY,
    ROWS_KINDS
};

/* What rows of `samples` share but for their stacks. Equal texts have equal addresses. */
struct row_origin {
    const struct stored_process *process;
    const char *thread;
    const char *kind;
    const char *state;
    const char *reason;
    const char *purpose;
    const char *object;
    const GPtrArray *labels; /* NAME=VALUE */
};

struct row_counters {
    const struct stored_process *process;
    const char *thread;
    struct store_counters counters;
};

struct clickhouse_rows {
    const struct batch *batch;
    GPtrArray *origins;                    /* struct row_origin, by the `root` of an entry */
    struct sample_set samples[ROWS_KINDS]; /* weighed by their amounts */
    GPtrArray *counters;                   /* struct row_counters */
    GPtrArray *loss_names;
    GArray *lost; /* these two: uint64_t, for each of those names */
    GArray *kept;
    uint64_t period_ns;
    const char *gap; /* the reason of one that ends where the batch starts; or empty */

    GStringChunk *texts;
    GHashTable *roots;        /* by a hash of the origin */
    GHashTable *threads;      /* struct row_counters, by a hash of process and name */
    GHashTable *label_lists;  /* by the identity of a set */
    GHashTable *shared_lists; /* owns them, by their joined text */
};

/* With more rows of samples than the batch allows, light ones are resampled. */
int clickhouse_rows_read(const struct batch *batch, struct clickhouse_rows *rows,
                         struct error *error);
void clickhouse_rows_clear(struct clickhouse_rows *rows);
typedef struct clickhouse_rows ClickhouseRows;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ClickhouseRows, clickhouse_rows_clear)
