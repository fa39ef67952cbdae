/* How much of a process's image each generation of BPF's ranges was made from. A sample names its
 * generation, which is an old one when the daemon has fallen behind. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    PUBLICATIONS_KEPT = 1024
};

/* Starts as zeros. */
struct publications {
    GArray *newest_first;
};

void publications_clear(struct publications *publications);

/* The newest generation may be noted again, when a later revision gave the same ranges. */
void publications_note(struct publications *publications, uint32_t generation,
                       uint32_t image_revision);

/* Returns 0 for a generation that is not remembered. */
uint32_t publications_revision(const struct publications *publications, uint32_t generation);
