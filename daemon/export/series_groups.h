/* Decides which processes of a batch share a series. Servers limit the number of series, so kernel
 * threads are one service, and so are all that are too many to have their own. */
#pragma once

#include "store/read/reader.h"

enum {
    SERIES_MAX_SERVICES = 300, /* systemd services and named containers, in one batch */
    SERIES_MAX_PROGRAMS = 20,  /* those outside any */
};

struct grouped_sample {
    const struct stored_sample *sample;
    const struct store_process *group; /* has the labels; the same pointer for a whole group */
    uint32_t rank;                     /* of its group */
};

/* Takes `struct stored_sample`. Returns as many, ordered by kind and group, for g_free(). */
struct grouped_sample *series_groups_sort(const GArray *samples);
