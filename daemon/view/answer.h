/* An answer while it is being made, and the functions that make each view's. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "profile/profile.h"
#include "store/read/reader.h"
#include "view/common/json.h"
#include "view/common/quality.h"
#include "view/view.h"

struct answer {
    struct store_reader *reader;
    const struct remote_stacks *remote; /* in place of the reader, or NULL */
    const struct selection *selection;
    struct store_query query; /* of the whole selection, only to add up */
    struct quality quality;
    json_t *json;   /* starts with `from`, `to` and `quality` */
    uint32_t limit; /* of rows: the selection's, or the view's default */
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

/* The answer's own object. */
json_t *answer_to_json(struct answer *answer);

/* Sets `kind` and `unit`, for an answer whose weights are nanoseconds, bytes or counts. */
void answer_set_kind(struct answer *answer);

/* Fills an empty profile, and the quality with what its stacks show. */
int answer_read_profile(struct answer *answer, struct profile *profile, struct error *error);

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
