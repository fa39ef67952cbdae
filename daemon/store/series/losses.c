/* Maps series, and the names of losses, to the kind of record that was lost. */
#include "store/series/losses.h"

#include <string.h>

#include "profile/kind.h"

const char *loss_subject(enum series_id series)
{
    static const char *const subjects[SERIES_COUNT] = {
        [SERIES_WAKEUPS] = LOSS_SUBJECT_WAKER,   [SERIES_DELAYS] = LOSS_SUBJECT_DELAY,
        [SERIES_COUNTERS] = LOSS_SUBJECT_THREAD, [SERIES_LATENCY] = LOSS_SUBJECT_THREAD,
        [SERIES_TENANCY] = LOSS_SUBJECT_THREAD,
    };

    return series_table[series].kind ? series_table[series].kind->name : subjects[series];
}

bool loss_is_of(const char *name, const char *subject)
{
    size_t length = strlen(subject);

    /* This released name does not begin with its subject. */
    if (g_str_equal(name, "blocked_stack_ring_full"))
        return g_str_equal(subject, sample_kinds[KIND_OFFCPU].name);
    return strncmp(name, subject, length) == 0 && (!name[length] || name[length] == '_');
}
