/* The `why` view: the findings, where the working threads' time went, and what differs from the
 * same service earlier. It reads nothing but other views' answers. */
#pragma once

#include "view/findings/findings.h"

enum time_type {
    TIME_CODE = CPU_CODE,
    TIME_KERNEL = CPU_KERNEL,
    TIME_GC = CPU_GC,
    TIME_QUEUE,
    TIME_QUOTA,
    TIME_STOLEN,
    TIME_WAIT,
    TIME_OTHER,
};

/* A part of the working time. */
struct time_part {
    struct ranked ranked;
    enum time_type type;
    const char *name;
    const struct stall_row *stall; /* the heaviest of a wait; else NULL */
    const struct frame *function;  /* or NULL */
    double function_share;         /* of the part; 0 if it is not known */
    struct finding_link link;
};

/* Something that takes more or less time than it did. */
struct time_change {
    struct ranked ranked; /* weighs the size of the change */
    const char *type;
    const char *name;
    double threads; /* how many were in it, on average */
    double base_threads;
    struct finding_link link;
};

struct why {
    struct answer answer;
    struct findings *findings;
    /* These two may be NULL, and always are in a sum of answers. */
    struct service_comparison *comparison;
    struct findings *recent;
    struct selection recent_range;

    /* Set when the answer is finished. */
    char *summary;
    GPtrArray *notes;        /* char * */
    struct ranking *parts;   /* struct time_part, largest first; they add up to the working time */
    struct ranking *changes; /* struct time_change, largest first */
};

enum {
    WHY_CHANGES = 4,
    WHY_PROGRAMS = 10,
};

extern const struct view why_view;

static inline const struct finding *why_finding(const struct why *why, guint index)
{
    const GArray *found = why->findings->found;

    return index < found->len ? &g_array_index(found, struct finding, index) : NULL;
}

static inline bool why_has_trouble(const struct why *why)
{
    return why_finding(why, 0) && why_finding(why, 0)->severity != FINDING_REMARK;
}

int why_read_recent(struct why *why, const struct answer_source *source, struct error *error);

/* These finish the answer, in this order. */
void why_add_recent(struct why *why);
void why_find_parts(struct why *why);
void why_find_changes(struct why *why);
void why_summarize(struct why *why);

/* For g_free(). */
char *time_change_text(const struct time_change *change);

answer_json_writer why_add_json;
answer_writer why_write_text;

/* Writes the answer's text with `flags`, such as " --db x.db", in each command that it suggests. */
void why_copy_text(const char *text, const char *flags, FILE *out);

/* Breaks at spaces. `lead` begins the first line, and the others are indented as far. */
void why_write_wrapped(FILE *out, const char *lead, const char *text);
