/* Reads a profile in any known format, which it detects from the content. A new format is one file
 * and one row in import.c. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "profile/selection.h"

#include <stdio.h>

enum {
    IMPORT_MAX_DEPTH = 50000,
    IMPORT_MAX_FRAMES = 4000000,  /* distinct functions and lines */
    IMPORT_MAX_STACKS = 20000000, /* nodes of the tree */
    IMPORT_MAX_TIMED_SAMPLES = 50000000,
    IMPORT_MAX_WHOLE_BYTES = 512 << 20, /* of pprof and JSON, whose parts refer to each other */
    /* Past these, labels become `[other]`, and a note says so. */
    IMPORT_MAX_LABEL_KEYS = 256,
    IMPORT_MAX_LABEL_VALUES = 100000, /* for each key */
    IMPORT_MAX_LABEL_SETS = 250000,
    IMPORT_MAX_LABEL_BYTES = 1024,
};

struct import_options {
    const char *type;  /* a format's name, or NULL to detect it */
    const char *event; /* which of several event types, or NULL for the usual one */
    /* Or NULL. Its `from`, `to`, `pid`, `comm`, `label` and `weight` apply, if they were given. */
    const struct selection *selection;
    bool keep_times;
};

struct imported {
    struct profile *profile;
    const char *type;
    size_t records;   /* of the chosen event type */
    GPtrArray *notes; /* char *: what the user should know, such as which lines were skipped */
};

/* Returns -EINVAL for input that is no profile, and -E2BIG for input past a limit. */
int import_file(FILE *file, const struct import_options *options, struct imported *imported,
                struct error *error);

void imported_clear(struct imported *imported);
typedef struct imported Imported;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Imported, imported_clear)

/* Fails with a list of the names unless `type` is one. */
int import_check_type(const char *type, struct error *error);
