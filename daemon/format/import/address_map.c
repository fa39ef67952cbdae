/* A list of mappings, sorted at the first look-up. */
#include "format/import/address_map.h"

#include "format/import/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIELDS_AFTER_OFFSET = 3 /* itself, the device and the inode */
};

struct address_range {
    uint64_t start, end, offset;
    const char *path;
};

struct address_map {
    GArray *files; /* struct address_range */
    GStringChunk *paths;
    bool is_sorted;
};

struct address_map *address_map_new(void)
{
    struct address_map *map = g_new0(struct address_map, 1);

    map->files = g_array_sized_new(false, false, sizeof(struct address_range), 1);
    map->paths = g_string_chunk_new(256);
    return map;
}

void address_map_free(struct address_map *map)
{
    g_array_unref(map->files);
    g_string_chunk_free(map->paths);
    g_free(map);
}

void address_map_add(struct address_map *map, uint64_t start, uint64_t end, uint64_t offset,
                     const char *path)
{
    if (!*path)
        return;
    struct address_range file = {start, end, offset, g_string_chunk_insert(map->paths, path)};
    g_array_append_val(map->files, file);
    map->is_sorted = false;
}

static const char *next_field(const char *text)
{
    text += strcspn(text, " \t");
    return text + strspn(text, " \t");
}

void address_map_add_line(struct address_map *map, const char *line)
{
    char *rest = NULL;
    uint64_t start = g_ascii_strtoull(line, &rest, 16);
    uint64_t offset = 0;

    if (*rest != '-')
        return;
    uint64_t end = g_ascii_strtoull(rest + 1, &rest, 16);
    const char *field = next_field(rest);
    if (*rest != ':') {
        field = next_field(field);
        offset = g_ascii_strtoull(field, NULL, 16);
        for (int i = 0; i < FIELDS_AFTER_OFFSET; i++)
            field = next_field(field);
    }
    g_autofree char *path = g_strchomp(g_strdup(field));
    address_map_add(map, start, end, offset, path);
}

static int compare_starts(const void *left, const void *right)
{
    const struct address_range *a = left;
    const struct address_range *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

static int compare_address(const void *key, const void *element)
{
    const struct address_range *file = element;
    uint64_t address = *(const uint64_t *)key;

    return address < file->start ? -1 : address >= file->end;
}

uint32_t address_map_intern(struct address_map *map, struct profile *profile, uint64_t address)
{
    if (!map->is_sorted)
        g_array_sort(map->files, compare_starts);
    map->is_sorted = true;

    const struct address_range *file =
        bsearch(&address, map->files->data, map->files->len, sizeof(*file), compare_address);
    g_autofree char *name = file ? names_unnamed(file->path, address - file->start + file->offset)
                                 : names_unnamed("", address);
    return names_intern_function(
        profile,
        (struct frame){.name = name, .module = file ? file->path : "", .flags = FRAME_UNNAMED});
}
