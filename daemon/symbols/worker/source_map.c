/* Most of a source map is often the sources' own text, so the top-level members are only stepped
 * over, and the few that matter are then parsed. */
#include "symbols/worker/source_map.h"

#include <jansson.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cursor.h"

enum {
    MAX_FILE_BYTES = 128 << 20,
    MAX_LIST_BYTES = 4 << 20,
    MAX_SEGMENTS = 1 << 21,
    NO_INDEX = UINT32_MAX,
};

/* The numbers of a segment, in their order in the file. */
enum {
    GENERATED_COLUMN,
    SOURCE,
    SOURCE_LINE,
    SOURCE_COLUMN,
    NAME,
    FIELD_COUNT
};

struct map_segment {
    uint32_t generated_line;
    uint32_t fields[FIELD_COUNT]; /* NO_INDEX for those that it lacks */
};

struct source_map {
    json_t *sources;
    json_t *names;
    json_t *root;
    GArray *segments; /* in the order of the generated script */
};

/* The opening quote has been read. */
static void skip_string(struct cursor *text)
{
    for (uint8_t byte; (byte = cursor_u8(text)) != '"' && !text->failed;) {
        if (byte == '\\')
            cursor_u8(text);
    }
}

/* Returns the text up to the next colon, comma or closing brace of the outermost object, and steps
 * over that too. */
static struct cursor take_part(struct cursor *text)
{
    while (cursor_remaining(text) && g_ascii_isspace(text->data[text->position]))
        text->position++;

    size_t start = text->position;

    for (size_t depth = 0; !text->failed;) {
        uint8_t byte = cursor_u8(text);

        if (byte == '"')
            skip_string(text);
        else if (byte == '[' || byte == '{')
            depth++;
        else if (depth > 0)
            depth -= byte == ']' || byte == '}';
        else if (byte == ':' || byte == ',' || byte == '}')
            return cursor_over(text->data + start, text->position - 1 - start);
    }
    return cursor_over(text->data, 0);
}

static bool is_key(struct cursor part, const char *quoted)
{
    return part.size >= strlen(quoted) && !memcmp(part.data, quoted, strlen(quoted));
}

static void read_member(json_t **member, struct cursor value)
{
    if (!*member && value.size <= MAX_LIST_BYTES)
        *member = json_loadb((const char *)value.data, value.size, JSON_DECODE_ANY, NULL);
}

static int base64_value(uint8_t byte)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *digit = byte ? strchr(digits, byte) : NULL;

    return digit ? (int)(digit - digits) : -1;
}

/* Five bits a digit, the lowest first, and the very lowest is the sign. Some writers of JSON put a
 * backslash before each slash. */
static uint32_t take_delta(struct cursor *text)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 35; shift += 5) {
        uint8_t byte = cursor_u8(text);
        int digit = base64_value(byte == '\\' ? cursor_u8(text) : byte);

        if (digit < 0)
            break;
        value |= (uint64_t)(digit & 31) << shift;
        if (!(digit & 32))
            return (uint32_t)(value & 1 ? -(value >> 1) : value >> 1);
    }
    text->failed = true;
    return 0;
}

static bool is_in_segment(const struct cursor *text)
{
    return cursor_remaining(text) && !strchr(",;\"", text->data[text->position]);
}

/* Each number is a difference from the last of its kind. Only the column starts again on each line.
 * Returns false for damage, and for too many segments. */
static bool read_mappings(struct cursor text, GArray *segments)
{
    struct map_segment last = {0};

    for (uint8_t separator = cursor_u8(&text); !text.failed;) {
        struct map_segment segment = {last.generated_line, {0, NO_INDEX, 0, 0, NO_INDEX}};
        size_t count = 0;

        for (; count < FIELD_COUNT && is_in_segment(&text); count++)
            segment.fields[count] = last.fields[count] += take_delta(&text);
        if (count > 0)
            g_array_append_val(segments, segment);
        separator = cursor_u8(&text);
        if (separator == '"')
            return true;
        if (segments->len == MAX_SEGMENTS || (separator != ',' && separator != ';'))
            break;
        if (separator == ';') {
            last.generated_line++;
            last.fields[GENERATED_COLUMN] = 0;
        }
    }
    return false;
}

static uint64_t place_of(const struct map_segment *segment)
{
    return (uint64_t)segment->generated_line << 32 | segment->fields[GENERATED_COLUMN];
}

static int compare_segments(const void *left, const void *right)
{
    return (place_of(left) > place_of(right)) - (place_of(left) < place_of(right));
}

/* A server may put a line in front of the object, to keep it from being run as a script. */
static void read_members(struct source_map *map, struct cursor text)
{
    while (cursor_u8(&text) != '{' && !text.failed)
        continue;
    while (!text.failed) {
        struct cursor key = take_part(&text);
        struct cursor value = take_part(&text);

        if (is_key(key, "\"sources\""))
            read_member(&map->sources, value);
        else if (is_key(key, "\"names\""))
            read_member(&map->names, value);
        else if (is_key(key, "\"sourceRoot\""))
            read_member(&map->root, value);
        else if (is_key(key, "\"mappings\"") && !read_mappings(value, map->segments))
            g_array_set_size(map->segments, 0);
    }
}

struct source_map *source_map_read(int fd)
{
    struct source_map *map = g_new0(struct source_map, 1);
    struct stat status;

    map->segments = g_array_new(FALSE, FALSE, sizeof(struct map_segment));
    if (fstat(fd, &status) < 0 || status.st_size > MAX_FILE_BYTES)
        return map;

    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (bytes == MAP_FAILED)
        return map;
    read_members(map, cursor_over(bytes, status.st_size));
    munmap(bytes, status.st_size);
    g_array_sort(map->segments, compare_segments);
    return map;
}

void source_map_free(struct source_map *map)
{
    json_decref(map->sources);
    json_decref(map->names);
    json_decref(map->root);
    g_array_unref(map->segments);
    g_free(map);
}

/* The segment that covers a place. Both numbers count from 0. */
static const struct map_segment *find_segment(const struct source_map *map, uint32_t line,
                                              uint32_t column)
{
    const struct map_segment *segments = (const struct map_segment *)map->segments->data;
    guint low = 0;

    for (guint high = map->segments->len; low < high;) {
        guint middle = low + (high - low) / 2;

        if (place_of(&segments[middle]) <= ((uint64_t)line << 32 | column))
            low = middle + 1;
        else
            high = middle;
    }
    return low && segments[low - 1].generated_line == line ? &segments[low - 1] : NULL;
}

/* V8 puts a function at its parameters, but a map has the name where the name stands. A minifier
 * leaves one of these between them. */
static const struct map_segment *find_name(const struct source_map *map, uint32_t line,
                                           uint32_t column, uint32_t name_length)
{
    static const char *const gaps[] = {"", "=", "=function", "=async function"};

    for (size_t i = 0; name_length && i < G_N_ELEMENTS(gaps); i++) {
        uint32_t start = column - name_length - strlen(gaps[i]);
        const struct map_segment *segment = find_segment(map, line, start);

        if (segment && segment->fields[GENERATED_COLUMN] == start)
            return segment;
    }
    return NULL;
}

void source_map_name(const struct source_map *map, uint64_t address, struct naming *out)
{
    uint32_t line = (address >> SOURCE_MAP_LINE_SHIFT) - 1;
    uint32_t column = (uint32_t)(address >> SOURCE_MAP_COLUMN_SHIFT) - 1;
    const struct map_segment *named = find_name(map, line, column, (uint8_t)address);
    const struct map_segment *segment = named ?: find_segment(map, line, column);
    const char *source =
        segment ? json_string_value(json_array_get(map->sources, segment->fields[SOURCE])) : NULL;

    if (!source)
        return;

    const char *name =
        named ? json_string_value(json_array_get(map->names, named->fields[NAME])) : NULL;
    struct named_level *level = naming_push(out, g_strdup(name ?: ""));

    level->place = g_build_path("/", json_string_value(map->root) ?: "", source, NULL);
    level->first_line = segment->fields[SOURCE_LINE] + 1;
    level->line = segment->fields[SOURCE_COLUMN] + 1;
}
