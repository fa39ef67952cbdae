/* Counts distinct keys, values and sets by their hashes. */
#include "profile/label_limiter.h"

#include <string.h>
#include <xxhash.h>

static const struct label other_label = {LABEL_OTHER, LABEL_OTHER};

struct label_limiter {
    struct label_limits limits;
    GHashTable *values_by_key; /* a key's hash to the set of its values' hashes */
    GHashTable *sets;          /* identities */
};

struct label_limiter *label_limiter_new(struct label_limits limits)
{
    struct label_limiter *limiter = g_new(struct label_limiter, 1);

    *limiter = (struct label_limiter){
        limits, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        g_hash_table_new(NULL, NULL)};
    return limiter;
}

void label_limiter_free(struct label_limiter *limiter)
{
    g_hash_table_unref(limiter->values_by_key);
    g_hash_table_unref(limiter->sets);
    g_free(limiter);
}

static gpointer hash_of(const char *text)
{
    return GSIZE_TO_POINTER(XXH3_64bits(text, strlen(text)));
}

/* Returns whether `hash` is in `known`, after adding it if there is room. */
static bool admit(GHashTable *known, gpointer hash, unsigned limit)
{
    if (g_hash_table_size(known) < limit)
        g_hash_table_add(known, hash);
    return g_hash_table_contains(known, hash);
}

/* Returns NULL for a new key that there is no room for. */
static GHashTable *values_of(struct label_limiter *limiter, const char *key)
{
    GHashTable *values = g_hash_table_lookup(limiter->values_by_key, hash_of(key));

    if (!values && g_hash_table_size(limiter->values_by_key) < limiter->limits.keys) {
        values = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(limiter->values_by_key, hash_of(key), values);
    }
    return values;
}

/* `copies` owns the result if it is not `text` itself. */
static const char *shortened(const char *text, size_t limit_bytes, GPtrArray *copies)
{
    size_t length = strnlen(text, limit_bytes + 1);

    if (length <= limit_bytes)
        return text;
    for (length = limit_bytes; length > 0 && (text[length] & 0xc0) == 0x80;)
        length--; /* back to the start of a character */
    g_ptr_array_add(copies, g_strdup_printf("%.*s…", (int)length, text));
    return copies->pdata[copies->len - 1];
}

static struct label_set *limit_labels(struct label_limiter *limiter, const struct label *labels,
                                      size_t count, bool *capped)
{
    const struct label_limits *limits = &limiter->limits;
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);
    g_autofree struct label *kept = g_new(struct label, MIN(count, limits->keys) + 1);
    size_t kept_count = 0;
    bool dropped = false;

    for (size_t i = 0; i < count; i++) {
        struct label label = {shortened(labels[i].key, limits->text_bytes, copies),
                              shortened(labels[i].value, limits->text_bytes, copies)};
        GHashTable *values = kept_count < limits->keys ? values_of(limiter, label.key) : NULL;

        if (!values) {
            dropped = true;
            continue;
        }
        if (!admit(values, hash_of(label.value), limits->values_per_key)) {
            label.value = LABEL_OTHER;
            *capped = true;
        } else if (labels[i].unit) {
            label.unit = shortened(labels[i].unit, limits->text_bytes, copies);
        }
        kept[kept_count++] = label;
    }
    if (dropped)
        kept[kept_count++] = other_label;
    *capped |= dropped || copies->len > 0;
    return label_set_new(kept, kept_count);
}

struct label_set *label_limiter_apply(struct label_limiter *limiter, const struct label *labels,
                                      size_t count, bool *capped)
{
    if (count == 0)
        return NULL;

    g_autofree struct label_set *set = limit_labels(limiter, labels, count, capped);
    if (admit(limiter->sets, GSIZE_TO_POINTER(set->identity), limiter->limits.sets))
        return g_steal_pointer(&set);
    *capped = true;
    for (uint32_t i = 0; i < set->count; i++)
        set->labels[i] = (struct label){set->labels[i].key, LABEL_OTHER};

    /* Combinations of keys alone can be many too, so they get as much room again, and no more. */
    g_autofree struct label_set *keys = label_set_new(set->labels, set->count);
    if (admit(limiter->sets, GSIZE_TO_POINTER(keys->identity), 2 * limiter->limits.sets))
        return g_steal_pointer(&keys);
    return label_set_new(&other_label, 1);
}
