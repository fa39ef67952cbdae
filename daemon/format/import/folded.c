/* Reads folded stacks, `outermost;…;innermost weight`, and the differential kind, which has the
 * baseline's weight before the other. */
#include "format/import/names.h"
#include "format/import/parser.h"

#include <string.h>

/* A frame of the line before. Sorted input repeats most of them, which saves their look-ups. */
struct known_prefix {
    size_t end;
    uint32_t stack;
};

struct folded {
    struct import *import;
    GHashTable *frame_ids; /* by text */
    GString *previous;
    GArray *prefixes; /* struct known_prefix */
};

/* Takes a weight off the end of the first `length` bytes. Something must be left before it. */
static bool take_weight(const char *line, size_t *length, double *weight)
{
    size_t start = *length;

    while (start > 0 && line[start - 1] != ' ' && line[start - 1] != '\t')
        start--;
    if (!import_parse_weight(line + start, *length - start, weight))
        return false;
    while (start > 0 && g_ascii_isspace(line[start - 1]))
        start--;
    *length = start;
    return start > 0;
}

static int count_weights(const char *line)
{
    size_t length = strlen(line);
    double weight = 0;

    return take_weight(line, &length, &weight) ? 1 + take_weight(line, &length, &weight) : 0;
}

static int vote_plain(const char *line)
{
    return count_weights(line) > 0;
}

/* A name may end in a number too, so this wins only if every stack has two. */
static int vote_diff(const char *line)
{
    return count_weights(line) == 2;
}

static uint32_t frame_for(struct folded *folded, const char *text)
{
    gpointer known = NULL;

    if (g_hash_table_lookup_extended(folded->frame_ids, text, NULL, &known))
        return GPOINTER_TO_UINT(known);
    uint32_t id = names_intern_text(folded->import->profile, text);
    g_hash_table_insert(folded->frame_ids, g_strdup(text), GUINT_TO_POINTER(id));
    return id;
}

/* `line` ends in a semicolon. */
static int find_stack(struct folded *folded, char *line, size_t length, uint32_t *stack)
{
    struct known_prefix prefix = {.stack = STACK_ROOT};
    guint depth = 0;
    int result = 0;

    for (; depth < folded->prefixes->len; depth++) {
        struct known_prefix next = g_array_index(folded->prefixes, struct known_prefix, depth);
        if (next.end > length ||
            memcmp(line + prefix.end, folded->previous->str + prefix.end, next.end - prefix.end))
            break;
        prefix = next;
    }
    g_array_set_size(folded->prefixes, depth);
    g_string_append_len(g_string_truncate(folded->previous, prefix.end), line + prefix.end,
                        (gssize)(length - prefix.end));
    while (prefix.end < length && result == 0) {
        char *text = line + prefix.end;
        char *end = strchr(text, ';');
        *end = '\0';
        prefix.end = end + 1 - line;
        if (*text)
            result = import_push(folded->import, &prefix.stack, frame_for(folded, text));
        if (*text)
            g_array_append_val(folded->prefixes, prefix);
    }
    *stack = prefix.stack;
    return result;
}

static int on_line(void *context, char *line)
{
    struct folded *folded = context;
    struct import *import = folded->import;
    struct import_record record = {.time_ns = TIME_UNKNOWN};
    uint32_t stack = STACK_ROOT;

    line += strspn(line, " \t");
    size_t length = strlen(line);
    if (length == 0 || *line == '#')
        return 0;
    if (!take_weight(line, &length, &record.measure.weight) ||
        (import->profile->info.is_diff && !take_weight(line, &length, &record.measure.base))) {
        import_skip_line(import, source_line_number(import->source));
        return 0;
    }
    record.measure.count = record.measure.weight;
    line[length++] = ';';
    return find_stack(folded, line, length, &stack) ?: import_add(import, stack, record);
}

static int read_plain(struct import *import)
{
    g_autoptr(GHashTable) frame_ids = g_hash_table_new_full(names_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) previous = g_string_new(NULL);
    g_autoptr(GArray) prefixes = g_array_new(false, false, sizeof(struct known_prefix));
    struct folded folded = {import, frame_ids, previous, prefixes};

    return import_lines(import, on_line, &folded);
}

static int read_diff(struct import *import)
{
    import->profile->info.is_diff = true;
    return read_plain(import);
}

const struct parser folded_parser = {"folded", .vote = vote_plain, .read = read_plain};
const struct parser folded_diff_parser = {"folded-diff", .vote = vote_diff, .read = read_diff};
