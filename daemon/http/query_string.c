/* Splits and decodes a query as HTML's forms encode it. */
#include "http/query_string.h"

#include <glib.h>
#include <microhttpd.h>
#include <string.h>

char *query_string_take(char *target)
{
    char *mark = strchr(target, '?');
    char *query = g_strdup(mark ? mark + 1 : "");

    if (mark)
        mark[1] = '\0';
    return query;
}

bool query_string_next(char **query, struct query_parameter *parameter)
{
    char *value = strsep(query, "&");

    if (!value)
        return false;
    g_strdelimit(value, "+", ' ');
    char *name = strsep(&value, "=");

    *parameter = (struct query_parameter){name, MHD_http_unescape(name), value,
                                          value ? MHD_http_unescape(value) : 0};
    return true;
}
