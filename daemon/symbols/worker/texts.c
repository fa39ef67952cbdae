/* Searches .rodata. */
#include "symbols/worker/texts.h"

#include <string.h>

#include "symbols/symbolizer.h"
#include "symbols/worker/elf_file.h"
#include "symbols/worker/naming.h"

void texts_find(Elf *elf, const GPtrArray *patterns, GByteArray *reply)
{
    for (guint i = 0; elf && i < patterns->len; i++) {
        const char *pattern = patterns->pdata[i];
        struct section_data constants;

        if (!g_str_has_prefix(pattern, TEXT_SYMBOL_PREFIX) ||
            !elf_file_section(elf, ".rodata", &constants))
            continue;

        const char *text = pattern + strlen(TEXT_SYMBOL_PREFIX);
        const uint8_t *at = memmem(constants.bytes, constants.size_bytes, text, strlen(text));

        if (!at)
            continue;

        const struct wire_symbol found = {constants.address + (at - constants.bytes), strlen(text)};

        g_byte_array_append(reply, (const guint8 *)&found, sizeof(found));
        reply_add_text(reply, pattern);
    }
}
