/* Formats error messages. */
#include "base/error.h"

#include <glib.h>

void error_format(struct error *error, const char *format, ...)
{
    char message[sizeof(error->message)];
    const char *valid_end = NULL;
    va_list arguments;

    if (!error)
        return;
    va_start(arguments, format);
    g_vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    /* Messages go into JSON, so neither a name in them nor the cut may leave bad UTF-8. */
    while (!g_utf8_validate(message, -1, &valid_end))
        message[valid_end - message] = '?';
    g_strlcpy(error->message, message, sizeof(error->message));
}
