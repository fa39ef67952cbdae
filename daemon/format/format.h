/* The output formats. A new format is one file, and one row in format.c.
 *
 * To answer a request: find the format, fill a profile (with `keeps_times` set to the format's
 * `uses_times`), merge a baseline into it if there is one, and call format_write(). */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "profile/selection.h"

#include <stdio.h>

struct format {
    const char *name;
    const char *content_type;
    const char *extension; /* with its dot */
    bool uses_times;       /* it is better, or only possible, with timed samples */
    bool shows_diffs;
    bool is_binary;
    bool filters_itself; /* its writer gets the profile as it is */
    unsigned keep;       /* enum filter_keep */
    /* Memory that the writer needs beyond the usual, for each node of the tree and for each frame
     * of each stack. A query resamples its profile to leave room for it. */
    unsigned stack_bytes;
    unsigned path_frame_bytes;
    int (*write)(const struct profile *profile, const struct selection *selection, FILE *out,
                 struct error *error);
};

extern const struct format formats[];
extern const size_t format_count;

/* A NULL name gives `folded`. An unknown one gives NULL, and an error that lists the names. */
const struct format *format_find(const char *name, struct error *error);

/* The format that a file's extension names, or NULL. */
const struct format *format_for_path(const char *path);

/* Filters the profile as the selection asks, and writes it. Returns -EINVAL, having written
 * nothing, if the format cannot show this profile. */
int format_write(const struct format *format, const struct profile *profile,
                 const struct selection *selection, FILE *out, struct error *error);

/* The same into memory. A NUL follows the bytes. */
int format_to_bytes(const struct format *format, const struct profile *profile,
                    const struct selection *selection, GBytes **out, struct error *error);
