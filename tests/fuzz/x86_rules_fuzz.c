/* Any bytes, taken as code, give rising rows that end within them. */
#include <assert.h>

#include "symbols/worker/x86_rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct unwind_row));

    x86_infer_rules(data, size_bytes, 0, rows);
    for (guint i = 0; i < rows->len; i++) {
        const struct unwind_row *row = &g_array_index(rows, struct unwind_row, i);

        assert(row->address <= size_bytes);
        assert(i + 1 < rows->len ? row[1].address > row->address : row->rule.kind == UNWIND_NONE);
    }
    return 0;
}
