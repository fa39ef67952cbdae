/* The names found for one address, and their form in a reply. */
#pragma once

#include <glib.h>

#include "symbols/protocol.h"

struct named_level {
    char *name;  /* owned */
    char *place; /* owned: a source file or a kernel module; may be NULL */
    uint32_t line;
    uint32_t first_line;
};

struct naming {
    uint64_t function_start;
    uint64_t function_end;
    size_t count;
    struct named_level levels[PROTOCOL_MAX_CHAIN]; /* the function, then what is inlined in it */
};

/* Takes `name`. Once the chain is full, the new level takes the place of the innermost. */
struct named_level *naming_push(struct naming *naming, char *name);

void naming_clear(struct naming *naming);

void naming_write(const struct naming *naming, GByteArray *reply);

/* Appends `text` and a NUL. In one that is too long for a reply, a hash replaces the middle. */
void reply_add_text(GByteArray *reply, const char *text);

static inline void reply_add_symbol(GByteArray *reply, const char *name, struct wire_symbol symbol)
{
    g_byte_array_append(reply, (const guint8 *)&symbol, sizeof(symbol));
    reply_add_text(reply, name);
}
