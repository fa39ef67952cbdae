/* The parameters of a URL. libmicrohttpd would keep them in a connection's fixed memory, and hangs
 * up without an answer when they do not fit. So they are taken from it before it looks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns what follows the `?` of a request's target, for g_free(), and empties that part. */
char *query_string_take(char *target);

struct query_parameter {
    char *name; /* both are decoded, so they may hold a NUL */
    size_t name_size;
    char *value; /* NULL without a `=` */
    size_t value_size;
};

/* Decodes the next parameter in place, and moves `*query` past it. Returns false at the end. */
bool query_string_next(char **query, struct query_parameter *parameter);
