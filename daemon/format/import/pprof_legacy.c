/* Reads gperftools' binary CPU profiles: words of the writer's size and byte order, and then the
 * text of its /proc/self/maps. They have no symbols, so frames are named by file and offset. */
#include "base/cursor.h"
#include "format/import/names.h"
#include "format/import/parser.h"

#include <stdlib.h>

struct words {
    struct cursor cursor;
    size_t size;
    bool is_big_endian;
};

struct legacy_mapping {
    uint64_t start, end, offset;
    const char *path;
};

static uint64_t next_word(struct words *words)
{
    uint64_t word = cursor_unsigned(&words->cursor, words->size);

    return words->is_big_endian ? GUINT64_SWAP_LE_BE(word) >> (64 - 8 * words->size) : word;
}

/* The header is 0, 3, 0, the period in microseconds, and padding. */
static bool open_words(const char *bytes, size_t size, struct words *words)
{
    for (int layout = 0; layout < 4; layout++) {
        *words = (struct words){cursor_over(bytes, size), layout & 1 ? 4 : 8, layout & 2};
        uint64_t zero = next_word(words);
        uint64_t length = next_word(words);
        if (zero == 0 && length == 3 && next_word(words) == 0 && !words->cursor.failed)
            return true;
    }
    return false;
}

static bool has_magic(const char *bytes, size_t size)
{
    struct words words;

    return open_words(bytes, size, &words);
}

/* A record is a count, a depth and that many addresses. One with a count of 0 ends the list. */
static bool skip_records(struct words *words)
{
    for (uint64_t count = 1; count != 0 && !words->cursor.failed;) {
        count = next_word(words);
        uint64_t depth = next_word(words);
        cursor_bytes(&words->cursor, depth < UINT32_MAX ? depth * words->size : UINT64_MAX);
    }
    return !words->cursor.failed;
}

static int compare_starts(const void *left, const void *right)
{
    const struct legacy_mapping *a = left;
    const struct legacy_mapping *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

static int compare_address(const void *key, const void *element)
{
    const struct legacy_mapping *mapping = element;
    uint64_t address = *(const uint64_t *)key;

    return address < mapping->start ? -1 : address >= mapping->end;
}

/* Parses `start-end permissions offset device inode path` lines, in place. */
static GArray *parse_mappings(char *text)
{
    GArray *mappings = g_array_sized_new(false, false, sizeof(struct legacy_mapping), 1);

    for (char *line = strsep(&text, "\n"); line; line = strsep(&text, "\n")) {
        char *fields[5] = {0};
        for (size_t i = 0; i < G_N_ELEMENTS(fields) && line; i++)
            fields[i] = strsep(&line, " ");
        if (!line || !strchr(fields[0], '-'))
            continue;
        struct legacy_mapping mapping = {
            .start = g_ascii_strtoull(fields[0], NULL, 16),
            .end = g_ascii_strtoull(strchr(fields[0], '-') + 1, NULL, 16),
            .offset = g_ascii_strtoull(fields[2], NULL, 16),
            .path = g_strstrip(line),
        };
        if (*mapping.path)
            g_array_append_val(mappings, mapping);
    }
    g_array_sort(mappings, compare_starts);
    return mappings;
}

static uint32_t intern_address(struct profile *profile, const GArray *mappings, uint64_t address)
{
    const struct legacy_mapping *mapping =
        bsearch(&address, mappings->data, mappings->len, sizeof(*mapping), compare_address);
    g_autofree char *name =
        mapping ? names_unnamed(mapping->path, address - mapping->start + mapping->offset)
                : names_unnamed("", address);

    return names_intern_function(
        profile, (struct frame){.name = name, .module = mapping ? mapping->path : ""});
}

static int read_records(struct import *import, struct words words, const GArray *mappings,
                        double period_ns)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
    int result = 0;

    for (double count = 0; result == 0 && (count = (double)next_word(&words)) > 0;) {
        uint64_t depth = next_word(&words);
        uint32_t stack = STACK_ROOT;
        result = import_check_depth(import, depth);
        g_array_set_size(frames, 0);
        for (uint64_t i = 0; i < depth && result == 0; i++) {
            uint32_t id = intern_address(import->profile, mappings, next_word(&words));
            g_array_append_val(frames, id);
        }
        result = result ?: import_push_reversed(import, &stack, frames);
        result =
            result
                ?: import_add(import, stack,
                              (struct import_record){{count * period_ns, count}, TIME_UNKNOWN});
    }
    return result;
}

static int read_legacy(struct import *import)
{
    const char *bytes = NULL;
    size_t size = 0;
    struct words words;
    int result = import_whole(import, &bytes, &size);

    if (result)
        return result;
    if (!open_words(bytes, size, &words))
        return error_set(import->error, -EINVAL, "it lacks the header of a gperftools CPU profile");
    double period_ns = 1000 * (double)next_word(&words);
    next_word(&words);
    struct words trailer = words;
    if (!skip_records(&trailer))
        return error_set(import->error, -EINVAL, "its CPU profile is cut short");

    g_autofree char *text = g_strdup(bytes + trailer.cursor.position);
    g_autoptr(GArray) mappings = parse_mappings(text);
    profile_set_event(import->profile, "cpu");
    profile_set_unit(import->profile, UNIT_NANOSECONDS);
    return read_records(import, words, mappings, period_ns);
}

const struct parser pprof_legacy_parser = {"pprof-legacy", .has_magic = has_magic,
                                           .read = read_legacy};
