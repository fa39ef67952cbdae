/* Splits a sample's labels into lasting and per-request ones, limits them, and interns them. */
#include "store/write/label_interner.h"

#include "base/clock.h"
#include "store/series/label_text.h"

void label_interner_clear(struct label_interner *interner)
{
    g_clear_pointer(&interner->lasting, label_limiter_free);
    g_clear_pointer(&interner->per_request, label_limiter_free);
}

static uint64_t intern_part(struct label_limiter *limiter, struct dictionary *dictionary,
                            const struct label_set *set, bool per_request, bool *capped)
{
    g_autofree struct label *labels = g_new(struct label, set->count);
    size_t count = 0;

    for (uint32_t i = 0; i < set->count; i++)
        if (label_key_is_per_request(set->labels[i].key) == per_request)
            labels[count++] = set->labels[i];
    g_autofree struct label_set *part = label_limiter_apply(limiter, labels, count, capped);
    g_autofree char *text = part ? label_text_write(part) : NULL;
    uint64_t id = dictionary_name(dictionary, text);

    *capped |= part && !id;
    return id;
}

struct label_ids label_interner_add(struct label_interner *interner, struct dictionary *dictionary,
                                    const struct label_set *set, int64_t now_ns)
{
    struct label_ids ids = {0};

    if (!set)
        return ids;
    if (!interner->lasting || interner->hour != now_ns / NS_PER_HOUR) {
        label_interner_clear(interner);
        *interner = (struct label_interner){label_limiter_new(STORE_LABEL_LIMITS),
                                            label_limiter_new(STORE_REQUEST_LABEL_LIMITS),
                                            now_ns / NS_PER_HOUR};
    }
    ids.lasting = intern_part(interner->lasting, dictionary, set, false, &ids.capped);
    ids.per_request = intern_part(interner->per_request, dictionary, set, true, &ids.capped);
    return ids;
}
