/* Parses .note.stapsdt. A note holds three addresses, then the provider, the name and the arguments
 * as strings. */
#include "symbols/worker/probes.h"

#include "base/cursor.h"
#include "symbols/protocol.h"
#include "symbols/symbolizer.h"
#include "symbols/worker/elf_file.h"
#include "symbols/worker/naming.h"

enum {
    NOTE_TYPE = 3
};

/* Each is SIZE@PLACE. */
static size_t count_arguments(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == '@';
    return count;
}

void probes_find(Elf *elf, const GPtrArray *patterns, GByteArray *reply)
{
    Elf_Scn *section = elf ? elf_file_find_section(elf, ".note.stapsdt") : NULL;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    size_t name_offset;
    size_t offset;
    GElf_Nhdr note;

    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name_offset, &offset));) {
        struct cursor cursor = cursor_over((const char *)data->d_buf + offset, note.n_descsz);
        struct wire_symbol found = {cursor_u64(&cursor)};

        cursor_bytes(&cursor, 2 * sizeof(uint64_t));

        const char *provider = cursor_string(&cursor);
        const char *probe = cursor_string(&cursor);
        g_autofree char *name = g_strconcat(USDT_SYMBOL_PREFIX, provider, ":", probe, NULL);

        found.size_bytes = count_arguments(cursor_string(&cursor));
        if (note.n_type != NOTE_TYPE || cursor.failed ||
            !g_ptr_array_find_with_equal_func((GPtrArray *)patterns, name, g_str_equal, NULL))
            continue;
        g_byte_array_append(reply, (const guint8 *)&found, sizeof(found));
        reply_add_text(reply, name);
    }
}
