/* A template's methods differ at the end of their names, and its instances anywhere. */
#include "base/long_name.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum {
    TAIL_BYTES = 512,
    MARK_BYTES = 32,
    HEAD_BYTES = LONG_NAME_MAX_BYTES - MARK_BYTES - TAIL_BYTES,
    MAX_UTF8_CONTINUATION = 3,
};

static const char *next_character(const char *text)
{
    for (int i = 0; i < MAX_UTF8_CONTINUATION && (*text & 0xc0) == 0x80; i++)
        text++;
    return text;
}

char *long_name_shorten(const char *text)
{
    const size_t length = strlen(text);

    if (length <= LONG_NAME_MAX_BYTES)
        return NULL;
    return g_strdup_printf(
        "%.*s...%016" PRIx64 "...%s", (int)(next_character(text + HEAD_BYTES) - text), text,
        (uint64_t)XXH3_64bits(text, length), next_character(text + length - TAIL_BYTES));
}
