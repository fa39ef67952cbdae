/* Packs: the blobs that hold a bucket's rows of one series, column by column, with times in
 * milliseconds. All numbers are varints.
 *
 *   pack:   0, version, rows, columns, then for each column its tag and the column
 *   tag:    0 for the rows' starts, 1 for their lengths, else 2 plus the ID in `struct column`
 *   column: an encoding, then one value if it is constant, else the size and bytes of its values,
 *           with or without zstd. The values may be zigzagged differences from the row before, and
 *           their bytes may be in planes: all first bytes, then all second bytes, and so on.
 *
 * A column that is absent is all zeros, and one with an unknown tag is skipped. A pack of format 1
 * is its number of rows, which is never 0, then that format's columns in order, without tags.
 *
 * A length is 0 for an instant, else 1 plus its zigzagged difference from a wait's amount, or
 * from 0. */
#pragma once

#include <zstd.h>

#include "store/series/series.h"

enum {
    PACK_MAX_ROWS = 32768
};

/* Buffers and zstd contexts, kept between packs. Start from zeroes. */
struct packer {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    GArray *values; /* uint64_t, column after column */
    GByteArray *varints;
};

void packer_clear(struct packer *packer);
typedef struct packer Packer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Packer, packer_clear)

/* Returns the packs for all of `rows`, as GByteArrays. It puts rows in the order that packs best:
 * by keys, then by time. */
GPtrArray *pack_encode(struct packer *packer, const struct series *series, const GArray *rows);

/* Decodes untrusted bytes. Returns the number of rows, or -EUCLEAN. */
int pack_decode(struct packer *packer, const struct series *series, const void *data, size_t size);

/* Gets a row of the pack that was last decoded, which had `count` of them. */
void pack_row(const struct packer *packer, const struct series *series, size_t count, size_t index,
              struct row *row);
