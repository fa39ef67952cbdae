/* Reads gperftools' binary CPU profiles: words of the writer's size and byte order, and then the
 * text of its /proc/self/maps. They have no symbols, so frames are named by file and offset. */
#include "base/cursor.h"
#include "format/import/address_map.h"
#include "format/import/parser.h"

#include <string.h>

struct words {
    struct cursor cursor;
    size_t size;
    bool is_big_endian;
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

static int read_records(struct import *import, struct words words, struct address_map *map,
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
            uint32_t id = address_map_intern(map, import->profile, next_word(&words));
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
    g_autoptr(AddressMap) map = address_map_new();
    for (char *rest = text; rest;)
        address_map_add_line(map, strsep(&rest, "\n"));
    profile_set_event(import->profile, "cpu");
    profile_set_unit(import->profile, UNIT_NANOSECONDS);
    return read_records(import, words, map, period_ns);
}

const struct parser pprof_legacy_parser = {"pprof-legacy", .has_magic = has_magic,
                                           .read = read_legacy};
