/* An answer is a view's typed result. Each view has a struct whose first member is a
 * struct answer, and a struct view with the functions for it.
 *
 * Call answer_new(); then answer_fill() once, or answer_merge() for each part; then
 * answer_finish(); then a writer.
 *
 * An answer borrows its selection, and the processes and names of the readers that it or its parts
 * were read from, so those outlive it. A process is known by its address, which keeps equal IDs on
 * two hosts apart: read all parts of one store with one reader. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "view/common/quality.h"
#include "view/common/source.h"

/* What an answer will be written as. It decides how many rows there are by default. */
enum answer_form {
    FORM_JSON,
    FORM_TEXT,
    FORM_PICTURE,
    FORM_PERFETTO,
    FORM_STACKS, /* any format of profiles */
    FORM_COUNT
};

struct answer {
    const struct view *view;
    const struct selection *selection;
    enum answer_form form;
    uint32_t limit; /* of rows */
    struct quality quality;
};

struct format;

/* In these, `answer` is the view's own struct. */
typedef int answer_reader(void *answer, const struct answer_source *source, struct error *error);
typedef void answer_json_writer(const void *answer, json_t *json);
typedef void answer_writer(const void *answer, FILE *out);
typedef int answer_stacks_writer(const void *answer, const struct format *format, FILE *out,
                                 struct error *error);

/* A view leaves out the functions that it does not need. */
struct view {
    const char *name;
    const char *title;
    size_t size;                 /* of its struct */
    uint32_t limits[FORM_COUNT]; /* of rows, unless the selection has one */
    unsigned sources;            /* enum store_source: whose losses it reports; 0 for samples */

    /* Refuses, with -EINVAL, a selection that no store could answer. */
    int (*check)(const struct selection *selection, struct error *error);
    void (*init)(void *answer);
    void (*clear)(void *answer);
    answer_reader *prepare; /* before anything is read; it may replace the selection */
    answer_reader *read;
    /* Refuses, with -EINVAL, answers whose sum would be wrong. */
    int (*check_merge)(const struct answer *sum, const struct answer *term, struct error *error);
    /* The qualities are already merged. */
    int (*merge)(void *sum, const void *term, struct error *error);
    /* Works out what depends on the totals, such as groups and ranks. */
    int (*finish)(void *answer, struct error *error);

    answer_json_writer *add_json; /* adds members after `from`, `to` and `quality` */
    answer_writer *write_text;    /* writes what stands between the heading and the quality */
    answer_writer *draw;
    answer_writer *write_perfetto;
    answer_stacks_writer *write_stacks; /* in any format of profiles */
    int (*write_store)(const struct answer *answer, struct store_reader *reader, FILE *out,
                       struct error *error);
};

/* Returns the view's struct, empty. The selection has passed the view's `check`. */
void *answer_new(const struct view *view, const struct selection *selection, enum answer_form form);
void answer_free(struct answer *answer);
typedef struct answer Answer;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answer, answer_free)

int answer_fill(struct answer *answer, const struct answer_source *source, struct error *error);

/* Adds an unfinished answer of the same view that holds other samples: those of another host,
 * range or process. The selection of `sum` is that of the whole. `term` may be freed afterwards. */
int answer_merge(struct answer *sum, const struct answer *term, struct error *error);

int answer_finish(struct answer *answer, struct error *error);

/* UNIT_NANOSECONDS, UNIT_BYTES or UNIT_COUNT: what the selected samples weigh in. */
const char *answer_unit(const struct answer *answer);

enum {
    ANSWER_JSON_ROW_BYTES = 2048, /* a row of a dozen members, as a tree in memory */
    ANSWER_JSON_STACK_BYTES = 6144
};

/* Charges each new row of `rows` to the query's memory budget: the row, `extra_bytes` that it
 * points to or needs when it is finished, and `json_bytes` if the answer's limit lets it be
 * written. */
void answer_charge_rows(const struct answer *answer, const struct answer_source *source,
                        struct ranking *rows, size_t extra_bytes, size_t json_bytes);
