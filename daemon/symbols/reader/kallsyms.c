/* kallsyms gives no sizes: a function ends where the next begins, within limits that keep code
 * which is not listed from taking its neighbour's name. */
#include "symbols/reader/kallsyms.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/reader/demangle.h"
#include "symbols/reader/ranges.h"

enum {
    MAX_LINE_BYTES = 1024,
    MAX_FUNCTION_BYTES = 64 * 1024
};

struct kallsyms {
    GArray *ranges;
    GByteArray *names; /* for each symbol its name, then its module */
};

/* These mark where code ends, or the padding before a function. */
static bool is_boundary(const char *name)
{
    return g_str_has_prefix(name, "__pfx_") || !strcmp(name, "_etext") ||
           !strcmp(name, "_einittext");
}

static const char *name_of(const struct kallsyms *table, const struct range *range)
{
    return (const char *)table->names->data + range->value;
}

/* "ffffffffc0a01000 t xfs_iget\t[xfs]" */
static void add_line(struct kallsyms *table, char *line)
{
    char *rest;
    const uint64_t address = strtoull(line, &rest, 16);
    const char *type = strtok_r(rest, " ", &rest);
    const char *name = type ? strtok_r(NULL, "\t\n", &rest) : NULL;

    if (address == 0 || !name || !strchr("tTwW", type[0]) || name[0] == '$')
        return;
    ranges_add(table->ranges, address, 0, is_boundary(name) ? 0 : table->names->len);
    if (is_boundary(name))
        return;
    reply_add_text(table->names, name);
    reply_add_text(table->names, strtok_r(NULL, "[]\n", &rest));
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

struct kallsyms *kallsyms_read(FILE *text)
{
    struct kallsyms *table = g_new(struct kallsyms, 1);
    char line[MAX_LINE_BYTES];

    *table = (struct kallsyms){ranges_new(), g_byte_array_new()};
    reply_add_text(table->names, NULL); /* so that offset 0 can stand for a boundary */
    while (fgets(line, sizeof(line), text))
        add_line(table, line);
    ranges_sort(table->ranges);
    set_sizes(table->ranges);
    return table;
}

void kallsyms_free(struct kallsyms *table)
{
    g_array_unref(table->ranges);
    g_byte_array_unref(table->names);
    g_free(table);
}

bool kallsyms_hidden(const struct kallsyms *table)
{
    return table->ranges->len == 0;
}

void kallsyms_name(const struct kallsyms *table, uint64_t address, struct naming *out)
{
    const struct range *range = ranges_find(table->ranges, address);

    if (!range)
        return;

    const char *name = name_of(table, range);

    naming_push(out, demangle(name))->place = g_strdup(name + strlen(name) + 1);
    out->function_start = range->start;
    out->function_end = range_end(range);
}
