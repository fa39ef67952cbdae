/* Users' regular expressions (PCRE2, unanchored), with limits on their size and on the work of a
 * match. One thread at a time may use a pattern. */
#pragma once

#include <glib.h>

#include "base/error.h"

enum {
    PATTERN_MAX_BYTES = 4096
};

struct pattern;

int pattern_compile(const char *expression, struct pattern **pattern, struct error *error);
void pattern_free(struct pattern *pattern);

/* Returns 1 for a match, 0 for none, and -E2BIG once the pattern has needed too much work. */
int pattern_match(struct pattern *pattern, const char *text, struct error *error);

typedef struct pattern Pattern;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pattern, pattern_free)
