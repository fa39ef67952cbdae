/* Builds and writes the chain of one address. */
#include "symbols/worker/naming.h"

#include <string.h>

#include "base/long_name.h"

G_STATIC_ASSERT((int)LONG_NAME_MAX_BYTES <= (int)PROTOCOL_MAX_NAME_BYTES);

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

void reply_add_text(GByteArray *reply, const char *text)
{
    g_autofree char *shortened = text ? long_name_shorten(text) : NULL;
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
