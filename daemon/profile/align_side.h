/* The functions of a profile and the files that they are in, as align.c pairs them. */
#pragma once

#include "profile/pairing.h"
#include "profile/profile.h"

/* A source file; a Java class; or a binary that has no debug information. */
struct side_file {
    struct pairable pairable;
    char *path;
    char *stable_path;
    uint32_t function_count;
    int64_t usual_shift; /* of the baseline's positions to the other side's */
};

struct side_function {
    struct pairable pairable;
    uint64_t id;
    const struct frame *frame; /* one of its frames */
    struct frame *parsed;      /* function_parse() of that, or NULL */
    struct side_file *file;
    uint64_t name;    /* a hash, without generated numbers */
    int64_t position; /* in its file, by line and column, or else by its generated number */
    int64_t expected; /* a baseline's position on the other side, in the current pass */
    double weight;    /* with its callees */
    uint64_t caller;  /* the `name` of its main caller, and of its main callee; or 0 */
    uint64_t callee;
};

/* Adds a profile's struct side_file and struct side_function to arrays that own them. Returns each
 * frame's function, or NULL, by frame id, for g_free(). */
struct side_function **side_read(const struct profile *profile, bool is_base, GPtrArray *files,
                                 GPtrArray *functions);

void side_file_free(void *file);
void side_function_free(void *function);

static inline const struct frame *side_frame(const struct side_function *function)
{
    return function->parsed ?: function->frame;
}
