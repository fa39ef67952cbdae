/* One pass of pairing by a key. */
#include "profile/pairing.h"

#include <string.h>
#include <xxhash.h>

struct holders {
    struct pairable *last[2]; /* by `is_base` */
    unsigned count[2];
};

void pair_unique(GPtrArray *items, pairing_key *key, const void *context)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
    g_autofree struct holders *all = g_new0(struct holders, items->len + 1);
    size_t count = 0;

    for (guint i = 0; i < items->len; i++) {
        struct pairable *item = items->pdata[i];
        gpointer value = GSIZE_TO_POINTER(item->partner ? 0 : key(item, context));
        if (!value)
            continue;
        struct holders *holders = g_hash_table_lookup(by_key, value);
        if (!holders) {
            holders = &all[count++];
            g_hash_table_insert(by_key, value, holders);
        }
        holders->last[item->is_base] = item;
        holders->count[item->is_base]++;
    }
    for (size_t i = 0; i < count; i++)
        if (all[i].count[0] == 1 && all[i].count[1] == 1)
            pair(all[i].last[0], all[i].last[1]);
}

uint64_t key_of_text(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

uint64_t key_of_number(uint64_t seed, uint64_t number)
{
    return XXH3_64bits_withSeed(&number, sizeof(number), seed);
}
