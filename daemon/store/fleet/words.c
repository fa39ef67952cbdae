/* The words of words.h. */
#include "store/fleet/words.h"

#include <glib.h>

#include "profile/inuse_source.h"

const char *fleet_state_word(enum sample_kind kind, unsigned state)
{
    static const char *const accuracies[] = {"", "estimate", "lower_bound"};

    if (!state)
        return "";
    if (kind_is_level(kind))
        return state < INUSE_SOURCE_COUNT ? inuse_sources[state].name : NULL;
    if (kind == KIND_ALLOC)
        return state < G_N_ELEMENTS(accuracies) ? accuracies[state] : NULL;
    return state < STATE_COUNT ? wait_state_names[state] : NULL;
}

const char *fleet_reason_word(enum sample_kind kind, unsigned reason)
{
    return !reason ? "" : reason < REASON_COUNT ? wait_reason_names[reason] : NULL;
}

const char *fleet_purpose_word(enum sample_kind kind, unsigned purpose)
{
    static const char *const purposes[PURPOSE_COUNT] = {"", "idle", "stalled"};

    return purpose < PURPOSE_COUNT ? purposes[purpose] : NULL;
}

unsigned fleet_word_number(const char *(*spell)(enum sample_kind, unsigned), enum sample_kind kind,
                           const char *word)
{
    for (unsigned number = 0; spell(kind, number); number++)
        if (g_str_equal(spell(kind, number), word))
            return number;
    return 0;
}
