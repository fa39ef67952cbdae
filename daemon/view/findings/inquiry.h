/* What a rule is given, and how it reports. A rule is a function and a row in rules.c. */
#pragma once

#include "base/clock.h"
#include "view/findings/findings.h"

#define MIN_DELAY_NS (100.0 * NS_PER_MS)
#define NOTABLE_SHARE 0.1

enum {
    MIN_CPU_SAMPLES = 100, /* for a share of CPU time */
    MAX_OF_A_TYPE = 3,
};

struct inquiry {
    const struct findings *evidence;
    const char *type; /* these three are of the rule that is running */
    enum finding_severity severity;
    const struct program *program; /* NULL unless the rule judges one program at a time */
    GHashTable *explained;         /* the IDs of the objects that have a finding */
};

typedef void finding_rule(const struct inquiry *inquiry);

/* Adds a finding, and returns it, until the next call, so that the rule can set its other members.
 * Its process starts as the busiest of the rule's program. */
G_GNUC_PRINTF(4, 5)
struct finding *inquiry_report(const struct inquiry *inquiry, double share,
                               struct finding_link link, const char *format, ...);

/* Says where the program's CPU time goes, and names that function. */
void inquiry_add_hot_path(const struct inquiry *inquiry, struct finding *finding);

/* Returns the row of that rank, or NULL past the last. Ask for rank 0 first. */
const void *inquiry_row(struct ranking *ranking, guint rank);
