/* An answer while it is being made, and the functions that make each view's. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"
#include "store/read/reader.h"
#include "view/view.h"

/* Enough digits for Unix seconds to the millisecond. */
#define ANSWER_JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(13))

struct answer {
    struct store_reader *reader;
    const struct remote_stacks *remote; /* in place of the reader, or NULL */
    const struct selection *selection;
    struct store_query query; /* of the whole selection, only to add up */
    struct store_coverage coverage;
    json_t *json;    /* starts with `from`, `to` and `quality` */
    json_t *quality; /* belongs to `json` */
    uint32_t limit;  /* of rows: the selection's, or the view's default */
};

/* Reads the range's coverage. Call answer_end() whether it succeeds or not. */
int answer_begin(struct answer *answer, struct store_reader *reader,
                 const struct selection *selection, struct error *error);
int answer_begin_remote(struct answer *answer, const struct remote_stacks *remote,
                        const struct selection *selection, struct error *error);
void answer_end(struct answer *answer);
typedef struct answer Answer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answer, answer_end)

/* Takes over `value`. */
void answer_set(struct answer *answer, const char *name, json_t *value);

/* Adds a sentence to the quality's notes, once. */
void answer_note(struct answer *answer, const char *note);

/* Sets `kind` and `unit`, for an answer whose weights are nanoseconds, bytes or counts. */
void answer_set_kind(struct answer *answer);

/* Fills an empty profile, and the quality with what its stacks show. */
int answer_read_profile(struct answer *answer, struct profile *profile, struct error *error);

json_t *json_time(int64_t time_ns);
json_t *json_rounded(double amount);

/* To four decimals, and 0 if `whole` is. */
json_t *json_ratio(double part, double whole);

/* An object with `process`, `pid`, `tid` and `name`. */
json_t *json_thread(const struct stored_thread *thread);

/* Of a member that is absent, these give 0 and "". */
double json_number_at(const json_t *object, const char *name);
const char *json_text_at(const json_t *object, const char *name);

/* Each adds its members to `json`. */
int processes_answer(struct answer *answer, struct error *error);
int scheduler_answer(struct answer *answer, struct error *error);
int tenancy_answer(struct answer *answer, struct error *error);
int timeline_answer(struct answer *answer, struct error *error);
int heatmap_answer(struct answer *answer, struct error *error);
int functions_answer(struct answer *answer, struct error *error);
int diff_answer(struct answer *answer, struct error *error);
int wakers_answer(struct answer *answer, struct error *error);
int blocked_answer(struct answer *answer, struct error *error);
int contenders_answer(struct answer *answer, struct error *error);
int findings_answer(struct answer *answer, struct error *error);

/* These write bytes of their own. */
struct format;
int stacks_write(struct answer *answer, const struct format *format, FILE *out,
                 struct error *error);
int snapshot_write(struct answer *answer, FILE *out, struct error *error);
