/* Splits a sample's labels into lasting and per-request ones, limits them, and interns them. */
#include "store/write/label_interner.h"

#include "base/clock.h"
#include "store/series/label_text.h"

static void forget(struct recent_labels *recent)
{
    g_free(recent->lasting);
    g_free(recent->per_request);
    *recent = (struct recent_labels){0};
}

void label_interner_clear(struct label_interner *interner)
{
    for (size_t i = 0; i < RECENT_LABEL_SETS; i++)
        forget(&interner->recent[i]);
    g_clear_pointer(&interner->lasting, label_limiter_free);
    g_clear_pointer(&interner->per_request, label_limiter_free);
}

static char *write_part(struct label_limiter *limiter, const struct label_set *set,
                        bool per_request, bool *capped)
{
    g_autofree struct label *labels = g_new(struct label, set->count);
    size_t count = 0;

    for (uint32_t i = 0; i < set->count; i++)
        if (label_key_is_per_request(set->labels[i].key) == per_request)
            labels[count++] = set->labels[i];
    g_autofree struct label_set *part = label_limiter_apply(limiter, labels, count, capped);

    return part ? label_text_write(part) : NULL;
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

    struct recent_labels *recent = &interner->recent[set->identity % RECENT_LABEL_SETS];

    if (recent->identity != set->identity) {
        forget(recent);
        recent->identity = set->identity;
        recent->lasting = write_part(interner->lasting, set, false, &recent->capped);
        recent->per_request = write_part(interner->per_request, set, true, &recent->capped);
    }
    ids.lasting = dictionary_name(dictionary, recent->lasting);
    ids.per_request = dictionary_name(dictionary, recent->per_request);
    ids.capped = recent->capped || (recent->lasting && !ids.lasting) ||
                 (recent->per_request && !ids.per_request);
    return ids;
}
