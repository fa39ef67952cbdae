/* Adds rows up by key, and lists the heaviest: the shape of nearly every view. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    ROW_KEY_NUMBERS = 6
};

struct row_key {
    uint64_t numbers[ROW_KEY_NUMBERS];
    const char *text; /* may be NULL; the ranking keeps a copy */
};

/* The first member of every row. */
struct ranked {
    struct row_key key;
    double weight;
};

struct ranking;
struct store_reader;

/* `clear`, which may be NULL, frees what a row points to. */
struct ranking *ranking_new(size_t row_size, GDestroyNotify clear);
void ranking_free(struct ranking *ranking);
typedef struct ranking Ranking;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ranking, ranking_free)

/* What each new row takes from a query's memory budget. */
struct row_cost {
    struct store_reader *reader;
    size_t extra_bytes;   /* beside the row itself */
    size_t written_bytes; /* more again, for as many rows as will be written */
    size_t written_rows;
};

void ranking_set_cost(struct ranking *ranking, struct row_cost cost);

/* Returns the row with this key; a new one is all zeros but for the key. */
void *ranking_row(struct ranking *ranking, struct row_key key);

/* Returns the row, or NULL. */
void *ranking_find(const struct ranking *ranking, struct row_key key);

/* Returns a copy that lasts as long as the ranking. */
const char *ranking_keep_text(struct ranking *ranking, const char *text);

/* Adds each row of `term` to the row of `sum` with its key: the weight, then the rest by `merge`,
 * which may be NULL. */
void ranking_merge(struct ranking *sum, const struct ranking *term,
                   void (*merge)(void *sum_row, const void *term_row));

/* All rows, in the order of their making or of the last ranking_sorted(). */
const GPtrArray *ranking_rows(const struct ranking *ranking);

/* All rows, heaviest first, and equals in the order of their making. The array is the ranking's. */
const GPtrArray *ranking_sorted(struct ranking *ranking);

typedef json_t *row_describer(const void *row, const void *context);

/* An array of the `limit` heaviest rows. */
json_t *ranking_to_json(struct ranking *ranking, size_t limit, row_describer *describe,
                        const void *context);

/* How many rows that leaves out. */
size_t ranking_omitted(const struct ranking *ranking, size_t limit);
json_t *ranking_omitted_json(const struct ranking *ranking, size_t limit);

/* A weight by which every stall comes before any idle wait. It leaves a double its microseconds. */
static inline double ranking_weigh_wait(double wait_ns, bool is_stalled)
{
    return wait_ns + (is_stalled ? 1e18 : 0);
}
