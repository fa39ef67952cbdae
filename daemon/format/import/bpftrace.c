/* Reads the maps that bpftrace prints: `@name[key, …]: count`, where a key that is a stack has a
 * line for each frame. Other keys, such as the command's name, become the roots. */
#include "format/import/names.h"
#include "format/import/parser.h"
#include "format/import/perf_line.h"

#include <string.h>

/* Where kernel stacks start. They go above the user's, in whichever order the keys have them. */
static const char *const kernel_entries[] = {
    "entry_SYSCALL", "asm_", "ret_from_fork", "el0", "el1", "page_fault", "apic_timer_interrupt"};

struct bpftrace {
    struct import *import;
    struct symbol_cache *symbols;
    GArray *frames; /* of the finished stacks, innermost first */
    GArray *stack;  /* the one being read */
    GArray *keys;   /* in their order */
    GString *map;
    size_t first_line; /* of the open entry, or 0 */
    bool has_stacks;   /* the chosen map */
};

static bool opens_entry(const char *line)
{
    return *line == '@' && line[1 + strcspn(line + 1, "[ :;")] == '[';
}

/* Returns where `]: count` starts at the end of a line, or NULL. */
static const char *find_closing(const char *line, double *count)
{
    const char *closing = g_strrstr(line, "]: ");

    return closing && import_parse_weight(closing + 3, strlen(closing + 3), count) ? closing : NULL;
}

static int vote(const char *line)
{
    double count = 0;

    /* The frames under an entry may look like perf's, so the entry's vote must outweigh all of
     * them. */
    if (opens_entry(line))
        return 1000;
    return (*line == ']' || *line == ',') && find_closing(line, &count) ? 2 : 0;
}

static void end_stack(struct bpftrace *bpftrace)
{
    GArray *stack = bpftrace->stack;
    guint position = bpftrace->frames->len;

    for (size_t i = 0; stack->len && i < G_N_ELEMENTS(kernel_entries); i++) {
        uint32_t outermost = g_array_index(stack, uint32_t, stack->len - 1);
        if (g_str_has_prefix(profile_frame(bpftrace->import->profile, outermost)->name,
                             kernel_entries[i]))
            position = 0;
    }
    g_array_insert_vals(bpftrace->frames, position, stack->data, stack->len);
    g_array_set_size(stack, 0);
}

static void add_keys(struct bpftrace *bpftrace, const char *text, size_t length)
{
    g_autofree char *list = g_strndup(text, length);
    g_auto(GStrv) keys = g_strsplit(list, ",", IMPORT_MAX_DEPTH);

    for (char **key = keys; *key; key++) {
        if (!*g_strstrip(*key))
            continue;
        uint32_t id = profile_intern_name(bpftrace->import->profile, FRAME_PROCESS, *key);
        g_array_append_val(bpftrace->keys, id);
    }
}

static int end_entry(struct bpftrace *bpftrace, double count)
{
    struct import *import = bpftrace->import;
    uint32_t stack = STACK_ROOT;
    int result = 0;

    bpftrace->first_line = 0;
    /* Scripts also keep counters and start times in maps, which may be printed first. */
    if (bpftrace->frames->len && !bpftrace->has_stacks && !import->options->event &&
        !import_wants_event(import, bpftrace->map->str))
        import_change_event(import, bpftrace->map->str);
    if (!import_wants_event(import, bpftrace->map->str))
        return 0;
    bpftrace->has_stacks |= bpftrace->frames->len > 0;
    for (guint i = 0; i < bpftrace->keys->len && result == 0; i++)
        result = import_push(import, &stack, g_array_index(bpftrace->keys, uint32_t, i));
    result = result ?: import_push_reversed(import, &stack, bpftrace->frames);
    return result
               ?: import_add(import, stack, (struct import_record){{count, count}, TIME_UNKNOWN});
}

/* Skips the lines, before `end_line`, of an entry that has no count, such as a histogram. */
static void abandon_entry(struct bpftrace *bpftrace, size_t end_line)
{
    for (size_t line = bpftrace->first_line; line && line < end_line; line++)
        import_skip_line(bpftrace->import, line);
    bpftrace->first_line = 0;
    g_array_set_size(bpftrace->frames, 0);
    g_array_set_size(bpftrace->stack, 0);
    g_array_set_size(bpftrace->keys, 0);
}

static void add_frame(struct bpftrace *bpftrace, char *line)
{
    struct perf_frame frame = {.symbol = line + strspn(line, " \t")};

    if (*line == '\t' && perf_is_frame(line))
        frame = perf_parse_frame(line);
    symbol_cache_append(bpftrace->symbols, frame.symbol, (struct frame){.module = frame.module},
                        bpftrace->stack);
}

static int on_line(void *context, char *line)
{
    struct bpftrace *bpftrace = context;
    struct import *import = bpftrace->import;
    size_t number = source_line_number(import->source);
    double count = 0;

    if (g_str_has_prefix(line, "^C"))
        line += 2;
    if (!*line || *line == '#' || g_str_has_prefix(line, "Attach"))
        return 0;
    if (opens_entry(line)) {
        abandon_entry(bpftrace, number);
        bpftrace->first_line = number;
        g_string_append_len(g_string_truncate(bpftrace->map, 0), line, (gssize)strcspn(line, "["));
        line += bpftrace->map->len + 1;
    } else if (!bpftrace->first_line) {
        import_skip_line(import, number);
        return 0;
    } else if (g_ascii_isspace(*line)) {
        add_frame(bpftrace, line);
        return import_check_depth(import, bpftrace->frames->len + bpftrace->stack->len);
    }
    const char *closing = find_closing(line, &count);
    end_stack(bpftrace);
    add_keys(bpftrace, line, closing ? (size_t)(closing - line) : strlen(line));
    return closing ? end_entry(bpftrace, count) : import_check_depth(import, bpftrace->keys->len);
}

static int read_bpftrace(struct import *import)
{
    g_autoptr(SymbolCache) symbols = symbol_cache_new(import->profile);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t)),
                      stack = g_array_new(false, false, sizeof(uint32_t)),
                      keys = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) map = g_string_new(NULL);
    struct bpftrace bpftrace = {import, symbols, frames, stack, keys, map};
    int result = import_lines(import, on_line, &bpftrace);

    abandon_entry(&bpftrace, source_line_number(import->source) + 1);
    return result;
}

const struct parser bpftrace_parser = {"bpftrace", .vote = vote, .read = read_bpftrace};
