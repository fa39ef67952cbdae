/* The selection as a store of its own. */
#include "view/answer.h"

/* A snapshot is made in memory, where its answer is a second copy. */
#define MAX_SNAPSHOT_BYTES (UINT64_C(64) << 20)

int snapshot_write(struct answer *answer, FILE *out, struct error *error)
{
    return store_write_snapshot(answer->reader, answer->selection, out, MAX_SNAPSHOT_BYTES, error);
}
