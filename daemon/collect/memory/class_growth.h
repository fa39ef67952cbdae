/* What grew in a runtime's heap over a set time: the difference of two class histograms, with each
 * class's growth shared among the stacks that allocated that class meanwhile. */
#pragma once

#include "collect/memory/inuse_reading.h"
#include "runtime/common/allocations.h"

#define CLASS_GROWTH_NOTE                                                                          \
    "The JVM is paused for a full collection at each of two class histograms: one now, and one "   \
    "when the time is up."

enum class_growth_phase {
    CLASS_GROWTH_FIRST, /* a histogram is being taken */
    CLASS_GROWTH_BETWEEN,
    CLASS_GROWTH_SECOND,
    CLASS_GROWTH_DONE,
    CLASS_GROWTH_FAILED
};

struct class_growth;

/* Begins the first histogram. `duration_ns` counts from its end. */
struct class_growth *class_growth_start(const struct runtime_allocations *runtime, pid_t pid,
                                        uint64_t duration_ns, struct stack_table *stacks);
void class_growth_free(struct class_growth *growth);

/* Goes on to the next phase if it is time. */
enum class_growth_phase class_growth_advance(struct class_growth *growth, uint64_t now_ns);
enum class_growth_phase class_growth_phase(const struct class_growth *growth);

/* Until the second histogram is due. */
uint64_t class_growth_left_ns(const struct class_growth *growth, uint64_t now_ns);

/* Once it has failed. */
int class_growth_error(const struct class_growth *growth, struct error *error);

/* Returns whether it has use for the sample, whose innermost frame is its type. */
bool class_growth_note(struct class_growth *growth, const struct store_sample *sample,
                       uint64_t time_ns);

/* From CLASS_GROWTH_BETWEEN to CLASS_GROWTH_DONE. */
void class_growth_read(const struct class_growth *growth, struct inuse_reading *reading);
