/* The interface of one input format's parser, and the helpers that it can call. */
#pragma once

#include "format/import/document.h"
#include "format/import/import.h"
#include "format/import/source.h"

#define TIME_UNKNOWN INT64_MIN

enum {
    SKIPPED_LINES_NAMED = 10
};

struct import {
    const struct import_options *options;
    struct source *source;
    const struct json_value *document; /* for a JSON format */
    struct profile *profile;
    struct error *error;
    GPtrArray *notes;
    size_t records;
    size_t unselected; /* of the records */
    bool has_weight;   /* any record, selected or not */
    bool has_calls;    /* any record has more than one frame */
    size_t skipped_count;
    size_t skipped_lines[SKIPPED_LINES_NAMED];
    char *event;             /* the chosen one */
    GPtrArray *other_events; /* char * */
    size_t capped_labels;    /* records whose labels were past a limit */
    int64_t first_ns;        /* of the samples that were kept */
    int64_t last_ns;
    int64_t from_ns; /* the samples to keep */
    int64_t to_ns;
};

/* A parser sets one of the three ways to recognise its input. */
struct parser {
    const char *name;
    bool (*has_magic)(const char *bytes, size_t size);
    bool (*owns_document)(const struct json_value *document);
    /* How strongly one line suggests this format. The most votes win. */
    int (*vote)(const char *line);
    int (*read)(struct import *import);
    bool has_labels;
};

extern const struct parser perf_parser, dtrace_parser, bcc_parser, bpftrace_parser, folded_parser,
    folded_diff_parser, cpuprofile_parser, speedscope_parser, tree_parser, pprof_parser,
    pprof_legacy_parser, pprof_text_parser, goroutine_dump_parser, heapprofile_parser,
    chrome_trace_parser, firefox_parser;

struct import_record {
    struct measure measure;
    int64_t time_ns;  /* or TIME_UNKNOWN */
    int64_t pid;      /* or 0 if unknown; the idle task's is -1 */
    const char *task; /* the thread's name, or NULL or empty if unknown */
    const struct label_set *labels;
    /* If `count` is scaled up from sampling: how many objects were missed for each that was seen.
     */
    double missed_per_seen;
};

/* A heap profiler samples a block of S bytes with the probability 1 - exp(-S / period). */
double import_missed_per_seen(double bytes, double objects, double period_bytes);

/* Each of these fails past a limit. */
int import_push(struct import *import, uint32_t *stack, uint32_t frame);
int import_push_reversed(struct import *import, uint32_t *stack, const GArray *frames);
/* Pushes the root of a thread's stacks, as the selection groups them, unless the name is empty. */
int import_push_task(struct import *import, uint32_t *stack, const char *name);
int import_add(struct import *import, uint32_t stack, struct import_record record);
int import_check_depth(struct import *import, size_t depth);

/* Returns the whole input in one buffer. */
int import_whole(struct import *import, const char **bytes, size_t *size);

/* Calls `on_line` for each line until one fails. */
int import_lines(struct import *import, int (*on_line)(void *context, char *line), void *context);

void import_skip_line(struct import *import, size_t number);

/* Whether records of this event type are the ones to keep: the user's choice, or else the first. */
bool import_wants_event(struct import *import, const char *event);

/* Makes this event type the chosen one, and forgets the records so far, which have no times. */
void import_change_event(struct import *import, const char *event);

void import_note(struct import *import, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Parses a whole word as a weight: digits, perhaps with a fraction or an exponent. */
bool import_parse_weight(const char *word, size_t length, double *weight);
