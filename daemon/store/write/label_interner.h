/* Gives the labels of samples their IDs, within limits that start anew each hour. Labels that are
 * new for each request get an ID and limits of their own, because only buckets keep them. */
#pragma once

#include "profile/label_limiter.h"
#include "store/write/dictionary.h"

/* Every set can be a row in each minute and hour, which keep the total of each set exact. */
#define STORE_LABEL_LIMITS ((struct label_limits){32, 500, 2000, 256})
#define STORE_REQUEST_LABEL_LIMITS ((struct label_limits){4, 200000, 200000, 64})

/* The loss counter of samples whose labels were past a limit. */
#define LOSS_LABELS_CAPPED "labels_capped"

enum {
    RECENT_LABEL_SETS = 128
};

/* What the limits made of a set. The dictionary may forget a name, so these are texts. */
struct recent_labels {
    uint64_t identity;
    char *lasting; /* either may be NULL */
    char *per_request;
    bool capped;
};

/* Zeroed, it is ready for use. */
struct label_interner {
    struct label_limiter *lasting;
    struct label_limiter *per_request;
    int64_t hour; /* since 1970, for which the limiters count */
    struct recent_labels recent[RECENT_LABEL_SETS];
};

struct label_ids {
    uint64_t lasting; /* these two are names; 0 for none */
    uint64_t per_request;
    bool capped;
};

void label_interner_clear(struct label_interner *interner);

/* `now_ns` must not go back and forth across the start of an hour. */
struct label_ids label_interner_add(struct label_interner *interner, struct dictionary *dictionary,
                                    const struct label_set *set, int64_t now_ns);
