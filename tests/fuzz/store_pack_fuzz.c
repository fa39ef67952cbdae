/* Any bytes are refused as a pack, or give rows that can be cut and packed again. */
#include <assert.h>

#include "store/series/pack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const struct series *series = &series_table[data[0] % SERIES_COUNT];
    g_auto(Packer) packer = {0};
    g_autoptr(GArray) rows = series_new_rows(series);
    int count = pack_decode(&packer, series, data + 1, size - 1);

    for (int i = 0; i < MIN(count, 200); i++) {
        struct row row;

        pack_row(&packer, series, count, i, &row);
        g_array_append_vals(rows, &row, 1);
        row_cut(series, &row, row.from_ns + 1, INT64_MAX);
    }
    g_autoptr(GPtrArray) packs = pack_encode(&packer, series, rows);

    for (guint i = 0; i < packs->len; i++) {
        const GByteArray *pack = packs->pdata[i];

        assert(pack_decode(&packer, series, pack->data, pack->len) == (int)rows->len);
    }
    return 0;
}
