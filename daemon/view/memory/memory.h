/* The `memory` view: each process's size over time, its limit, whether it grows steadily, and the
 * best evidence of what makes it grow. */
#pragma once

#include "view/common/answer.h"
#include "view/common/steps.h"

/* Steady growth up to a process's end, or to the end of the range. */
struct memory_growth {
    bool is_steady;
    bool is_heap;        /* of its runtime's heap after collections; else of all that it holds */
    bool may_be_garbage; /* no collections of the old generation bear it out */
    int64_t from_ns;
    int64_t to_ns;
    double from_bytes;
    double to_bytes;
    double bytes_per_second;
    double limit_bytes; /* the one that it will reach first; 0 for none */
    bool is_heap_limit;
    double seconds_left; /* until then, from `to_ns` */
};

/* Where `kind=inuse` grew most over that time. */
struct memory_suspect {
    char *function; /* the program's own; NULL if no stack has any */
    char *type;     /* a class, or NULL */
    double bytes;   /* by which the function's stacks grew */
    double share;   /* of all that grew */
    double type_bytes;
    double probed_seconds; /* of the last request for source=live */
    bool was_sought;
};

struct memory_row {
    struct ranked ranked; /* weighs the peak of its resident memory */
    const struct stored_process *process;
    /* The peak of each figure in each step, or NAN; a figure's steps lie together. NULL past the
     * limit. */
    float *curves;
    struct store_memory last;
    int64_t last_ns;
    enum inuse_source source; /* of its last reading of `kind=inuse` */
    double inuse_bytes;
    struct memory_growth growth;
    struct memory_suspect suspect;
};

struct memory_sizes {
    struct answer answer;
    struct steps steps;
    struct ranking *rows;
};

enum {
    MEMORY_WRITTEN_CURVES = 100 /* JSON gives the other rows without */
};

extern const struct view memory_view;

static inline float *memory_curve(const struct memory_sizes *sizes, const struct memory_row *row,
                                  enum memory_figure figure)
{
    return row->curves + figure * sizes->steps.count;
}

struct memory_row *memory_row_of(struct memory_sizes *sizes, const struct stored_process *process);
void memory_row_add_curves(const struct memory_sizes *sizes, struct memory_row *row);

/* The rows that have curves: those that were killed for lack of memory, then the largest. */
GPtrArray *memory_shown_rows(const struct memory_sizes *sizes);

/* Whether it was killed for lack of memory within the range. */
bool memory_row_was_killed(const struct memory_sizes *sizes, const struct memory_row *row);

/* Sets the row's `growth` from its curves. */
void memory_find_growth(const struct memory_sizes *sizes, struct memory_row *row);

/* Sets the row's `suspect`, and its `source` to the one that it rests on. */
int memory_find_suspect(const struct memory_sizes *sizes, struct memory_row *row,
                        struct store_reader *reader, struct error *error);

/* These give whole sentences, or "" if they have nothing to say. For g_free(). */
char *memory_describe_growth(const struct memory_sizes *sizes, const struct memory_row *row);
char *memory_describe_suspect(const struct memory_row *row);
char *memory_describe_advice(const struct memory_row *row);

/* Whether the suspect's function is known to hold the memory, and not only to have touched it or to
 * allocate its class. */
bool memory_suspect_is_proven(const struct memory_row *row);

/* Whether source=live would give better evidence now. */
bool memory_can_follow(const struct memory_row *row);

answer_reader memory_read;
answer_json_writer memory_add_json;
answer_writer memory_write_text;
