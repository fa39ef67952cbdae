/* The samples that one query has read, added up by stack, in bounded memory. To shrink, the set
 * keeps its heavy entries as they are and resamples the light ones whole. The total of each root
 * stays exact, and every function's share stays unbiased. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct label_set;

struct sample_entry {
    uint64_t stack;                 /* its ID in the store */
    const struct label_set *labels; /* compared by address */
    int64_t time_ns;                /* of its first sample */
    uint32_t root; /* the caller's number for the process or thread, counted from 0 */
    double weight;
    double count;
    double drawn;    /* the part of the weight that comes from resampling */
    double variance; /* a bound on that part's: see profile/resampling.h */
};

struct sample_set {
    GArray *entries; /* struct sample_entry, in the order in which they were first added */
    uint32_t *index; /* open addressing; a slot holds a position in `entries` plus 1 */
    size_t index_slots;
    uint32_t roots;
    bool keeps_times; /* then no two samples are added up */
    GRand *random;
};

void sample_set_init(struct sample_set *set, bool keeps_times);
void sample_set_clear(struct sample_set *set);

void sample_set_add(struct sample_set *set, const struct sample_entry *entry);

/* Removes the entries for which `keep` returns false. */
void sample_set_filter(struct sample_set *set, bool (*keep)(void *, const struct sample_entry *),
                       void *context);

/* Shrinks the set to about `target` entries, and at least one for each root. The same samples
 * always give the same result. */
void sample_set_resample(struct sample_set *set, size_t target);
