/* Bounds a function's name, and keeps it apart from every other. */
#pragma once

enum {
    LONG_NAME_MAX_BYTES = 2048
};

/* Returns the name with a hash in place of its middle, for g_free(); or NULL if it fits as it is.
 */
char *long_name_shorten(const char *text);
