/* What a rule is given, and how it reports. A rule is a function and a row in rules.c. */
#pragma once

#include "base/clock.h"
#include "view/findings/findings.h"

#define MIN_DELAY_NS (100.0 * NS_PER_MS)
#define NOTABLE_SHARE 0.1

struct inquiry {
    const struct findings *evidence;
    const char *type; /* these two are of the rule that is running */
    enum finding_class class;
    double on_cpu_ns;
    double wanted_ns;      /* on a CPU, or queued for one */
    GHashTable *explained; /* the IDs of the objects that have a finding */
};

typedef void finding_rule(const struct inquiry *inquiry);

/* Adds a finding, and returns it, until the next call, so that the rule can set its other members.
 * Its `stake_ns` starts as `share` of the time that the threads wanted a CPU. */
G_GNUC_PRINTF(4, 5)
struct finding *inquiry_report(const struct inquiry *inquiry, double share,
                               struct finding_link link, const char *format, ...);

/* Returns the row of that rank, or NULL past the last. Ask for rank 0 first. */
const void *inquiry_row(struct ranking *ranking, guint rank);
