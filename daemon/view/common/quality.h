/* How far an answer can be trusted: what was not collected, and what was lost, cut or unnamed.
 *
 * A new field is filled in quality_read.c, merged in quality.c, and written in quality_write.c. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"
#include "store/read/reader.h"
#include "view/common/ranking.h"

/* The reason of a gap that a running collector has yet to write. */
#define QUALITY_BEHIND "behind"
/* That of one in which no selected process had its allocations probed. */
#define QUALITY_NOT_PROBED "not probed"

/* A time in which one host's collection ran, or did not. */
struct quality_span {
    const void *source; /* the reader that it came from; only compared */
    int64_t from_ns;
    int64_t to_ns;
    const char *reason; /* of a gap; else NULL */
};

/* Shares of the weight of the stacks that were read. */
struct stack_shares {
    bool is_known; /* false in a view that reads no stacks */
    double amount; /* that weight, in nanoseconds, bytes or counts */
    double incomplete;
    double truncated;
    double unnamed;
    double folded;         /* under FRAME_NAME_RARE */
    double sampling_error; /* of any function's share: see resampling_share_error() */
};

struct quality {
    double samples;
    int64_t covered_ns; /* for how long collection ran, summed over hosts */
    struct stack_shares stacks;
    struct ranking *unnamed_modules; /* of struct ranked: a module's share of `stacks.amount` */
    GPtrArray *notes;                /* sentences */
    unsigned inuse_sources;          /* 1 << enum inuse_source */

    struct store_hosts hosts; /* its array is the reader's; a merge keeps the larger fleet */
    bool is_remote;           /* from a file of stacks, which does not tell any of what follows */
    /* Of the host's records that the view is made of, whichever processes are selected. */
    double lost_share;
    double pending_share;   /* still waiting for their names */
    double thinned_share;   /* stored with another's stack, in a flood of new ones */
    struct ranking *losses; /* of struct ranked: the count of each cause */
    double averaging_error; /* of counters, as a share of `covered_ns`: see struct store_coverage */
    int64_t resolution_ns;
    GArray *covered; /* struct quality_span, in order of time */
    GArray *gaps;    /* the same */
    GArray *lossy;   /* the same: when records were lost */
};

void quality_init(struct quality *quality);
void quality_clear(struct quality *quality);

/* Adds a sentence to the notes, once. */
void quality_note(struct quality *quality, const char *note);

/* Time that both cover on the same source counts once. */
void quality_merge(struct quality *sum, const struct quality *term);
void stack_shares_merge(struct stack_shares *sum, const struct stack_shares *term);

int64_t quality_gaps_ns(const struct quality *quality);

/* For how long any host collected. */
int64_t quality_spanned_ns(const struct quality *quality);

/* False if some of the records came without word of their losses. */
static inline bool quality_knows_losses(const struct quality *quality)
{
    return !quality->is_remote && (!quality->hosts.outdated_count || quality->lost_share > 0);
}

/* The time that the samples stand for: that of collection, less the share that is missing. */
double quality_sampled_ns(const struct quality *quality);

/* Fills in what the store knows of the query's range. */
int quality_read(struct quality *quality, struct store_reader *reader,
                 const struct store_query *query, struct error *error);

/* Says in the notes which hosts of a fleet are missing or outdated. */
void quality_note_hosts(struct quality *quality);

/* Such as ", summed over 3 hosts"; empty for one. For g_free(). */
char *quality_summed_text(const struct quality *quality);

/* Adds a fleet's members to the JSON of its quality. */
void quality_add_hosts(const struct quality *quality, json_t *json);

/* Takes the time without allocation probes from `covered`, and adds it to `gaps`. */
int quality_read_probes(struct quality *quality, struct store_reader *reader,
                        const struct selection *selection, struct error *error);

/* Fills in `samples`, `stacks` and `unnamed_modules`. */
void quality_read_profile(struct quality *quality, const struct profile *profile);

json_t *quality_to_json(const struct quality *quality);

/* The figures alone, for an HTTP header. */
json_t *quality_summary_to_json(const struct quality *quality);

/* A line for each reason to distrust the answer; nothing if there is none. */
void quality_write_text(const struct quality *quality, FILE *out);
