/* A fleet reader's state, and how it asks ClickHouse. Answers come as RowBinary. The first failure
 * is kept in the reader's connection, and later answers have no rows. */
#pragma once

#include "base/cursor.h"
#include "store/fleet/fleet.h"
#include "store/read/stand_in.h"

struct fleet {
    struct stand_in stand_in;
    struct store_reader *reader;
    struct fleet_link *link;
    const struct selection *selection; /* that it was opened with */
    GHashTable *answers;               /* GBytes by statement; only small ones */
    GArray *nodes;                     /* struct stack_node, by the IDs that callers get */
    GHashTable *stacks;                /* those IDs, by ClickHouse's */
    GHashTable *callers;               /* those of inner nodes, by a hash of parent and frame */
    GArray *unfetched;                 /* uint64_t: ClickHouse's IDs of stacks without frames yet */
};

static inline struct fleet *fleet_of(const struct store_reader *reader)
{
    return (struct fleet *)reader->stand_in;
}

struct fleet_rows {
    struct fleet *fleet;
    GBytes *bytes;
    struct cursor cursor;
};

/* Runs a SELECT. */
G_GNUC_PRINTF(2, 3) struct fleet_rows fleet_ask(struct fleet *fleet, const char *format, ...);
void fleet_rows_clear(struct fleet_rows *rows);
typedef struct fleet_rows FleetRows;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FleetRows, fleet_rows_clear)

/* Runs any other statement. */
G_GNUC_PRINTF(2, 3) void fleet_run(struct fleet *fleet, const char *format, ...);

/* Returns whether there is another row. */
bool fleet_next(struct fleet_rows *rows);

/* Each takes the next column. A Float64 comes out from 0 to 2^62, and an Int64 likewise. */
double fleet_number(struct fleet_rows *rows);
int64_t fleet_integer(struct fleet_rows *rows);
const char *fleet_text(struct fleet_rows *rows); /* the same pointer for the same text */
uint64_t fleet_name(struct fleet_rows *rows);    /* the text's ID among the reader's names */

uint64_t fleet_add_name(struct fleet *fleet, const char *text, size_t size);

/* Returns the reader's ID for one of ClickHouse. Frames are fetched when the first is needed. */
uint64_t fleet_add_stack(struct fleet *fleet, uint64_t id);
struct stack_node fleet_stack(struct stand_in *self, uint64_t id);

void fleet_scan(struct stand_in *self, const struct store_query *query, const struct scan *scan);
void fleet_scan_losses(struct fleet *fleet, const struct selection *selection,
                       const struct scan *scan);
void fleet_read_coverage(struct stand_in *self, const struct store_query *query,
                         struct store_coverage *coverage);
void fleet_read_info(struct stand_in *self, struct store_info *info);
