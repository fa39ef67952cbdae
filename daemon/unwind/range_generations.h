/* Records which revision of a process's mappings each generation of BPF's code ranges was built
 * from. A sample carries the generation that it was walked with, which is an old one when the
 * collector has fallen behind. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    RANGE_GENERATIONS_KEPT = 1024
};

/* Starts as zeros. */
struct range_generations {
    GArray *newest_first;
};

void range_generations_clear(struct range_generations *generations);

/* The newest generation may be noted again, when a later revision gave the same ranges. */
void range_generations_note(struct range_generations *generations, uint32_t generation,
                            uint32_t image_revision);

/* Returns 0 for a generation that is not remembered. */
uint32_t range_generations_revision(const struct range_generations *generations,
                                    uint32_t generation);
