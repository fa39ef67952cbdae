/* The table of the languages whose frames a runtime names. A frame's language name, category and
 * pprof mapping follow from its row, and so does the kind of an imported frame. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "profile/frame.h"

enum match_position {
    AT_START,
    ANYWHERE
};

/* In a list, the first rule that matches decides. The last has no text, and always matches. */
struct category_rule {
    const char *text;
    enum match_position position;
    enum frame_category category;
};

struct language {
    enum frame_kind kind;
    const char *name;        /* in JSON; the dashboard colours by it */
    const char *placeholder; /* for a frame that could not be named; also its mapping in pprof */
    const char *const *extensions;     /* of source files; ends with NULL */
    const struct category_rule *rules; /* on a frame's file */
    bool rules_take_name;              /* on its name instead */
    bool shows_file; /* a function is written `name (file)`, and its file is part of its identity */
};

/* Returns NULL once `index` is past the last row. */
const struct language *language_at(size_t index);

/* Returns NULL for a kind that is no language. */
const struct language *language_of(enum frame_kind kind);

bool language_shows_file(enum frame_kind kind);
