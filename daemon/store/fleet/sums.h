/* Builds the query that adds up `samples` or `counters` over a range. It reads roll-ups for the
 * periods in which they are up to date and have what is asked for, and batches for the rest. */
#pragma once

#include "store/fleet/state.h"

struct sums {
    bool of_counters;
    bool needs_batches; /* it uses a column that roll-ups lack */
    bool is_level;      /* rows count whole, even if the range cuts their batch */
    int64_t from_ns;
    int64_t to_ns;
    int64_t step_ns;
    GString *where; /* conditions: see conditions.h */
    GString *inner; /* the columns, over one table */
    GString *outer; /* and over both */
    GString *keys;
    unsigned key_count;
    unsigned figure_count;
};

/* Starts with the selection's range, hosts and processes. */
struct sums sums_new(const struct selection *selection, bool of_counters);
void sums_clear(struct sums *sums);
typedef struct sums Sums;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sums, sums_clear)

/* The result's columns come in the order of these calls, named k0, k1… and v0, v1…. In a figure,
 * `part` is the share of the row that lies in the range. */
void sums_add_key(struct sums *sums, const char *expression);
void sums_add_figure(struct sums *sums, const char *function, const char *expression);

/* A Float64: the sum of the column's parts. */
void sums_add_total(struct sums *sums, const char *column);

/* Returns a SELECT, for g_free(). */
char *sums_write(struct fleet *fleet, const struct sums *sums);

/* Given sums of counters without columns yet, returns a SELECT of `machine`, `member`, `lived`,
 * `on_cpu`, `runnable`, `quota` and `oldest` version, for each host and value of `member_sql`. */
char *sums_write_instances(struct fleet *fleet, struct sums *sums, const char *member_sql);

/* Whether the samples that it selects cannot be told from others in a roll-up. */
bool sums_needs_batches(const struct selection *selection);

/* What ClickHouse has of a range. */
struct extent {
    int64_t longest_ns;     /* of the batches */
    int64_t last_start_ns;  /* 0 if there are none */
    int64_t detail_from_ns; /* before it, only roll-ups are left */
};

struct extent sums_find_extent(struct fleet *fleet, int64_t from_ns, int64_t to_ns);

/* A condition, without " AND ", on `time`; and the expression of `part`. For g_free(). */
char *sums_write_times(int64_t from_ns, int64_t to_ns);
char *sums_write_part(int64_t from_ns, int64_t to_ns);
