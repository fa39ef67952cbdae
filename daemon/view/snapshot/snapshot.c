/* Has the store write a snapshot. */
#include "view/snapshot/snapshot.h"

/* A snapshot is made in memory, where its answer is a second copy. */
#define MAX_SNAPSHOT_BYTES (UINT64_C(64) << 20)

static int write_store(const struct answer *answer, struct store_reader *reader, FILE *out,
                       struct error *error)
{
    return store_write_snapshot(reader, answer->selection, out, MAX_SNAPSHOT_BYTES, error);
}

const struct view snapshot_view = {
    .name = "snapshot",
    .size = sizeof(struct answer),
    .write_store = write_store,
};
