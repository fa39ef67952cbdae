/* The one model of everything that is shown or exported: interned frames, a tree of stacks with
 * weights and, where they are known, the times and labels of samples.
 *
 * Build one by interning frames, pushing them from STACK_ROOT inwards, and adding weight to the
 * innermost stack. A stack's id is greater than its parent's, so one pass over the ids, forwards
 * or backwards, does what recursion would. Weights are doubles: imports have fractions, and whole
 * numbers stay exact up to 2^53. */
#pragma once

#include "profile/frame.h"
#include "profile/kind.h"
#include "profile/label_set.h"
#include "profile/resampling.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The empty stack. It has no frame, and its weight is that of samples without any. */
#define STACK_ROOT 0U

/* The id of the empty label set. */
#define NO_LABELS 0U

/* What was seen with exactly this stack; callees have their own. */
struct measure {
    double weight; /* in the profile's unit */
    double count;  /* samples, waits or objects behind the weight */
    double base;   /* the weight in the baseline, if the profile is a diff */
    double base_count;
};

struct stack {
    uint32_t parent;
    uint32_t frame;
    uint32_t depth;        /* frames from the root, this one included */
    uint32_t first_callee; /* the stack that was first pushed on it, or STACK_ROOT */
    struct measure self;
};

/* The part of a stack's own measure whose samples had one set of labels. */
struct labelled_measure {
    uint32_t stack;
    uint32_t labels;
    struct measure self;
};

struct timed_sample {
    int64_t time_ns;
    double weight;
    uint32_t stack;
};

/* How a diff's baseline is scaled: see profile_scale(). */
enum diff_scale {
    SCALE_DEFAULT,
    SCALE_TIME,
    SCALE_TOTAL,
    SCALE_NONE
};

/* What a profile says about itself. Derived profiles copy it by assignment. */
struct profile_info {
    char unit[32];            /* of weights */
    char event[64];           /* what an import measured, such as cycles:u; else empty */
    enum sample_kind kind;    /* KIND_COUNT if unknown */
    double ns_per_weight;     /* 0 unless weights measure time */
    double amount_per_weight; /* see profile_weigh(); 0 if weights are counts */
    int64_t from_ns;          /* the range; both 0 if unknown */
    int64_t to_ns;
    int64_t base_duration_ns;
    enum diff_scale scale;
    double whole_scale; /* if it was cut down to one function, the scale before that; else 0 */
    double lost_share;  /* of the samples taken in the range, those that never reached the store */
    double pending_share; /* those that still wait for their names */
    double thinned_share; /* those that have another's stack */
    double gap_share;     /* of the range, the time that is not in the store */
    double unnamed_share; /* of what profile_filter() was given, if `is_filtered` */
    struct resampling resampling;
    struct resampling base_resampling;
    unsigned hidden; /* the bits of `exclude` by which profile_filter() hid something */
    uint32_t parts;  /* files laid end to end in time, which are an animation's slices; else 0 */
    unsigned inuse_sources; /* 1 << enum inuse_source, for each that its readings came from */
    bool is_filtered;
    bool is_diff;
    bool keeps_times; /* set it before adding samples */
};

/* Read the fields freely; change `info` directly and the rest through the functions below. */
struct profile {
    struct profile_info info;
    GPtrArray *frames;     /* struct frame *, by id */
    GArray *stacks;        /* struct stack, by id */
    GArray *samples;       /* struct timed_sample, in the order added; empty unless keeps_times */
    GArray *function_ids;  /* uint64_t, by frame id; empty until profile_filter() has run */
    GPtrArray *label_sets; /* struct label_set *, by id */
    /* struct labelled_measure. Empty until a sample has labels; from then on a stack's entries,
     * one of which may be for NO_LABELS, add up to its `self`. */
    GArray *labelled;
    GHashTable *frame_ids;
    GHashTable *stack_ids;
    GHashTable *label_set_ids;
    GHashTable *labelled_ids;
};

/* Format 1 of the store replaced the inner frames of light stacks with this marker. */
#define FRAME_NAME_RARE "[rare]"
/* The whole stack of a sample that came in a flood of new ones, and had none to take. */
#define FRAME_NAME_NOT_KEPT "[stack not kept]"

/* Shares of the total weight, from 0 to 1, whose stacks are missing or not fully known. */
struct profile_quality {
    double lost;
    double incomplete;
    double truncated;
    double unnamed;        /* as unnamed.h defines it */
    double folded;         /* under FRAME_NAME_RARE */
    double sampling_error; /* not a share of the weight: see resampling_share_error() */
};

/* Returns an empty profile of unknown kind whose unit is UNIT_COUNT. */
struct profile *profile_new(void);
void profile_free(struct profile *profile);

/* Removes all frames, stacks and samples. Of `info`, only the resampling is reset. */
void profile_clear(struct profile *profile);

typedef struct profile Profile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* Sets kind and unit as the interface defines them. `period_ns` is the shortest sampling period
 * in the range, and matters for a periodic kind only. */
void profile_set_kind(struct profile *profile, enum sample_kind kind, bool by_count,
                      uint64_t period_ns);

/* Sets the unit, and `ns_per_weight` if it is one of time. */
void profile_set_unit(struct profile *profile, const char *unit);
void profile_set_event(struct profile *profile, const char *event);

/* Turns a stored count and amount (nanoseconds or bytes) into what profile_set_kind() chose. */
struct measure profile_weigh(const struct profile *profile, double count, double amount);

/* Returns the id of a finished frame, copying it if it is new. */
uint32_t profile_intern(struct profile *profile, const struct frame *frame);

/* The same for a frame that has only a name, such as a process, a thread or a marker. */
uint32_t profile_intern_name(struct profile *profile, enum frame_kind kind, const char *name);

/* Returns the id of the stack in which `parent` calls `frame`. */
uint32_t profile_push(struct profile *profile, uint32_t parent, uint32_t frame);

void profile_add(struct profile *profile, uint32_t stack, struct measure measure);

/* As profile_add(), and records the time if the profile keeps times. Any order will do. */
void profile_add_at(struct profile *profile, uint32_t stack, struct measure measure,
                    int64_t time_ns);

/* Returns the id of a label set, copying it if it is new. */
uint32_t profile_intern_labels(struct profile *profile, const struct label_set *set);

/* As profile_add() and profile_add_at(), for samples that have the label set `labels`. */
void profile_add_labelled(struct profile *profile, uint32_t stack, uint32_t labels,
                          struct measure measure);
void profile_add_labelled_at(struct profile *profile, uint32_t stack, uint32_t labels,
                             struct measure measure, int64_t time_ns);

/* The measures of a profile, split by stack and label set, whether or not it has labels. `index`
 * is below profile_part_count(). A part may weigh nothing. */
uint32_t profile_part_count(const struct profile *profile);
struct labelled_measure profile_part(const struct profile *profile, uint32_t index);

/* Orders the timed samples by time, keeping the order of equals. */
void profile_sort_samples(struct profile *profile);

static inline const struct stack *profile_stack(const struct profile *profile, uint32_t id)
{
    return &g_array_index(profile->stacks, struct stack, id);
}

static inline const struct frame *profile_frame(const struct profile *profile, uint32_t id)
{
    return g_ptr_array_index(profile->frames, id);
}

/* Of a filtered profile: see function_id.h. */
static inline uint64_t profile_function_id(const struct profile *profile, uint32_t frame)
{
    return frame < profile->function_ids->len
               ? g_array_index(profile->function_ids, uint64_t, frame)
               : 0;
}

static inline const struct label_set *profile_labels(const struct profile *profile, uint32_t id)
{
    return g_ptr_array_index(profile->label_sets, id);
}

/* The innermost frame of any stack but STACK_ROOT. */
static inline const struct frame *profile_leaf(const struct profile *profile, uint32_t stack)
{
    return profile_frame(profile, profile_stack(profile, stack)->frame);
}

/* Fills `path`, an array of uint32_t, with a stack's frame ids, outermost first. */
void profile_path(const struct profile *profile, uint32_t stack, GArray *path);

struct measure profile_total(const struct profile *profile);

/* Returns each stack's measure with its callees included, by stack id, for g_free(). */
struct measure *profile_totals(const struct profile *profile);

struct profile_quality profile_quality(const struct profile *profile);

static inline void measure_add(struct measure *sum, struct measure term)
{
    sum->weight += term.weight;
    sum->count += term.count;
    sum->base += term.base;
    sum->base_count += term.base_count;
}

/* Rounds one of a series of weights. The remainder is carried to the next, so that their total is
 * kept. */
double round_with_carry(double value, double *carry);
