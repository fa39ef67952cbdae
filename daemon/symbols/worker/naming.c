/* Builds and writes the chain of one address. */
#include "symbols/worker/naming.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum {
    TAIL_BYTES = 512,
    MARK_BYTES = 32,
    HEAD_BYTES = PROTOCOL_MAX_NAME_BYTES - MARK_BYTES - TAIL_BYTES,
    MAX_UTF8_CONTINUATION = 3,
};

static void pop(struct naming *naming)
{
    struct named_level *level = &naming->levels[--naming->count];

    g_free(level->name);
    g_free(level->place);
}

struct named_level *naming_push(struct naming *naming, char *name)
{
    if (naming->count == PROTOCOL_MAX_CHAIN)
        pop(naming);

    struct named_level *level = &naming->levels[naming->count++];

    *level = (struct named_level){0};
    level->name = name;
    return level;
}

void naming_clear(struct naming *naming)
{
    while (naming->count > 0)
        pop(naming);
    naming->function_start = naming->function_end = 0;
}

static const char *next_character(const char *text)
{
    for (int i = 0; i < MAX_UTF8_CONTINUATION && (*text & 0xc0) == 0x80; i++)
        text++;
    return text;
}

/* A template's methods differ at the end of their names, and its instances anywhere. */
static char *shorten(const char *text, size_t length)
{
    return g_strdup_printf(
        "%.*s...%016" PRIx64 "...%s", (int)(next_character(text + HEAD_BYTES) - text), text,
        (uint64_t)XXH3_64bits(text, length), next_character(text + length - TAIL_BYTES));
}

void reply_add_text(GByteArray *reply, const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    g_autofree char *shortened = length > PROTOCOL_MAX_NAME_BYTES ? shorten(text, length) : NULL;
    const char *kept = shortened ?: text ?: "";

    g_byte_array_append(reply, (const guint8 *)kept, (guint)strlen(kept) + 1);
}

void naming_write(const struct naming *naming, GByteArray *reply)
{
    const struct wire_chain chain = {naming->function_start, naming->function_end, naming->count};

    g_byte_array_append(reply, (const guint8 *)&chain, sizeof(chain));
    for (size_t i = 0; i < naming->count; i++) {
        const struct named_level *level = &naming->levels[i];
        const struct wire_frame frame = {level->line, level->first_line};

        g_byte_array_append(reply, (const guint8 *)&frame, sizeof(frame));
        reply_add_text(reply, level->name);
        reply_add_text(reply, level->place);
    }
}
