/* Parses /proc/kallsyms. It gives no sizes, so a function ends where the next begins, up to a limit
 * that keeps unlisted code from taking its neighbour's name. Few symbols are ever looked up, so
 * they are kept in compressed blocks, in a quarter of the memory. */
#include "symbols/worker/kallsyms.h"

#include <stdlib.h>
#include <string.h>

#include "base/compress.h"
#include "base/cursor.h"
#include "symbols/worker/demangle.h"
#include "symbols/worker/ranges.h"

enum {
    MAX_LINE_BYTES = 1024,
    MAX_FUNCTION_BYTES = 64 * 1024,
    BLOCK_SYMBOLS = 128
};

/* A block holds, for each symbol, its distance from the last one's end, size, name and module. */
struct kallsyms {
    GArray *starts; /* a range for each block, whose value is its index */
    GPtrArray *blocks;
};

struct symbol_list {
    GArray *ranges;
    GByteArray *names; /* for each symbol its name, then its module */
};

/* These mark where code ends, or the padding before a function. */
static bool is_boundary(const char *name)
{
    return g_str_has_prefix(name, "__pfx_") || !strcmp(name, "_etext") ||
           !strcmp(name, "_einittext");
}

/* "ffffffffc0a01000 t xfs_iget\t[xfs]" */
static void add_line(struct symbol_list *list, char *line)
{
    char *rest;
    const uint64_t address = strtoull(line, &rest, 16);
    const char *type = strtok_r(rest, " ", &rest);
    const char *name = type ? strtok_r(NULL, "\t\n", &rest) : NULL;

    if (address == 0 || !name || !strchr("tTwW", type[0]) || name[0] == '$')
        return;
    ranges_add(list->ranges, address, 0, is_boundary(name) ? 0 : list->names->len);
    if (is_boundary(name))
        return;
    reply_add_text(list->names, name);
    reply_add_text(list->names, strtok_r(NULL, "[]\n", &rest));
}

/* Of the symbols at one address the last is kept: labels such as _stext come first. */
static void set_sizes(GArray *ranges)
{
    struct range *all = (struct range *)(void *)ranges->data;
    guint kept = 0;

    for (guint i = 0; i < ranges->len; i++) {
        const uint64_t end = i + 1 < ranges->len ? all[i + 1].start : UINT64_MAX;

        all[i].size_bytes = MIN(end - all[i].start, MAX_FUNCTION_BYTES);
        if (all[i].size_bytes > 0 && all[i].value != 0)
            all[kept++] = all[i];
    }
    g_array_set_size(ranges, kept);
}

static void add_block(struct kallsyms *table, const struct range *ranges, size_t count,
                      const char *names)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();

    for (size_t i = 0; i < count; i++) {
        const uint64_t gap_bytes = i ? ranges[i].start - range_end(&ranges[i - 1]) : 0;
        const char *name = names + ranges[i].value;

        g_byte_array_append(plain, (const guint8 *)&gap_bytes, sizeof(gap_bytes));
        g_byte_array_append(plain, (const guint8 *)&ranges[i].size_bytes, sizeof(uint32_t));
        reply_add_text(plain, name);
        reply_add_text(plain, name + strlen(name) + 1);
    }
    ranges_add(table->starts, ranges[0].start, 0, table->blocks->len);
    g_ptr_array_add(table->blocks, compress_bytes(plain->data, plain->len));
}

struct kallsyms *kallsyms_read(FILE *text)
{
    g_autoptr(GArray) ranges = ranges_new();
    g_autoptr(GByteArray) names = g_byte_array_new();
    struct kallsyms *table = g_new(struct kallsyms, 1);
    char line[MAX_LINE_BYTES];

    reply_add_text(names, NULL); /* so that offset 0 can stand for a boundary */
    while (fgets(line, sizeof(line), text))
        add_line(&(struct symbol_list){ranges, names}, line);
    ranges_sort(ranges);
    set_sizes(ranges);
    table->starts = ranges_new();
    table->blocks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < ranges->len; i += BLOCK_SYMBOLS)
        add_block(table, &g_array_index(ranges, struct range, i),
                  MIN(ranges->len - i, BLOCK_SYMBOLS), (const char *)names->data);
    return table;
}

void kallsyms_free(struct kallsyms *table)
{
    g_array_unref(table->starts);
    g_ptr_array_unref(table->blocks);
    g_free(table);
}

bool kallsyms_hidden(const struct kallsyms *table)
{
    return table->blocks->len == 0;
}

static void name_in_block(struct cursor block, uint64_t start, uint64_t address, struct naming *out)
{
    for (uint64_t end = start; cursor_remaining(&block) > 0 && end <= address;) {
        start = end + cursor_u64(&block);
        end = start + cursor_u32(&block);

        const char *name = cursor_string(&block);
        const char *module = cursor_string(&block);

        if (address >= start && address < end) {
            naming_push(out, demangle(name))->place = g_strdup(module);
            out->function_start = start;
            out->function_end = end;
        }
    }
}

void kallsyms_name(const struct kallsyms *table, uint64_t address, struct naming *out)
{
    const struct range *first = ranges_before(table->starts, address);

    if (!first)
        return;

    g_autoptr(GBytes) block = decompress_bytes(table->blocks->pdata[first->value]);

    name_in_block(cursor_over(g_bytes_get_data(block, NULL), g_bytes_get_size(block)), first->start,
                  address, out);
}
