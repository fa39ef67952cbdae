/* Reads the text profiles of Go (`?debug=1`) and of gperftools' heap profiler. After a header, each
 * record is some numbers, `@` and addresses, innermost first. Go follows it with a `#` line for
 * each frame; gperftools has only a list of mappings at the end, so records are kept until then. */
#include "format/import/address_map.h"
#include "format/import/names.h"
#include "format/import/parser.h"
#include "profile/runtime_name.h"

#include <math.h>
#include <string.h>

#define HEAP_HEADER "heap profile:"
#define COUNT_HEADER " profile: total "

enum {
    MAX_NUMBERS = 4
};

enum text_profile_type {
    TEXT_UNKNOWN,
    TEXT_COUNTS,     /* count */
    TEXT_CONTENTION, /* cycles, count */
    TEXT_HEAP,       /* objects: bytes in use [objects: bytes allocated] */
};

static const size_t number_counts[] = {[TEXT_COUNTS] = 1, [TEXT_CONTENTION] = 2, [TEXT_HEAP] = 4};

struct text_record {
    double numbers[MAX_NUMBERS];
    guint first_address, address_count;
    uint32_t stack; /* if it has names */
};

struct text_profile {
    struct import *import;
    enum text_profile_type type;
    char name[64];
    double period; /* the mean of bytes or events from one sample to the next */
    double cycles_per_second;
    GArray *records;   /* struct text_record */
    GArray *addresses; /* uint64_t */
    GArray *frames;    /* the last record's names, innermost first */
    struct address_map *map;
    bool is_in_map;
};

static enum text_profile_type type_of(const char *line)
{
    const char *total = strstr(line, COUNT_HEADER);

    if (total && total < line + strcspn(line, "\r\n;"))
        return TEXT_COUNTS;
    if (g_str_has_prefix(line, HEAP_HEADER))
        return TEXT_HEAP;
    return g_str_has_prefix(line, "--- contention") || g_str_has_prefix(line, "--- mutex:")
               ? TEXT_CONTENTION
               : TEXT_UNKNOWN;
}

/* The header must outweigh all the records, which end in what looks like a weight. */
static int vote(const char *line)
{
    return type_of(line) != TEXT_UNKNOWN ? 10000 : 0;
}

/* Go writes `heap/` and twice its period, and TCMalloc `heap_v2/` and its period. The other kinds
 * have every allocation. */
static void read_header(struct text_profile *text, const char *line)
{
    const char *slash = strrchr(line, '/');

    text->type = type_of(line);
    if (text->type == TEXT_COUNTS)
        g_strlcpy(text->name, line,
                  MIN(sizeof(text->name), (size_t)(strstr(line, COUNT_HEADER) - line) + 1));
    if (text->type == TEXT_HEAP && slash)
        text->period = g_ascii_strtod(slash + 1, NULL) / (strstr(line, "@ heap/") ? 2 : 1);
}

static int end_record(struct text_profile *text)
{
    int result = 0;

    if (text->records->len)
        result = import_push_reversed(
            text->import,
            &g_array_index(text->records, struct text_record, text->records->len - 1).stack,
            text->frames);
    g_array_set_size(text->frames, 0);
    return result;
}

static bool parse_numbers(const char *line, size_t count, struct text_record *record,
                          const char **rest)
{
    for (size_t i = 0; i < count; i++) {
        line += strspn(line, " \t:[");
        size_t length = strspn(line, "0123456789");
        if (!import_parse_weight(line, length, &record->numbers[i]))
            return false;
        line += length;
    }
    *rest = line + strspn(line, " \t]");
    return *(*rest)++ == '@';
}

static int read_record(struct text_profile *text, const char *line)
{
    struct text_record record = {.first_address = text->addresses->len};
    int result = end_record(text);

    if (!parse_numbers(line, number_counts[text->type], &record, &line))
        return result ?: error_set(text->import->error, -EINVAL, "its numbers cannot be read");
    for (char *end = NULL;; line = end, record.address_count++) {
        uint64_t address = g_ascii_strtoull(line, &end, 16);
        if (end == line)
            break;
        g_array_append_val(text->addresses, address);
    }
    g_array_append_val(text->records, record);
    if (text->addresses->len + text->records->len > IMPORT_MAX_STACKS)
        return error_set(text->import->error, -E2BIG, "it has more than the limit of %d addresses",
                         IMPORT_MAX_STACKS);
    return result ?: import_check_depth(text->import, record.address_count);
}

/* `# 0x4a2b1 main.work+0x31 /src/main.go:12`, with tabs between. A name may hold spaces. */
static int read_frame(struct text_profile *text, char *line)
{
    char *name = line + strcspn(line, " \t");
    char *offset = strstr(name, "+0x");
    uint32_t id = 0;

    if (offset) {
        char *file = g_strchug(offset + strcspn(offset, " \t"));
        uint32_t number = runtime_name_take_line(file);
        *offset = '\0';
        id = names_intern_function(
            text->import->profile,
            (struct frame){.name = g_strchug(name), .file = file, .line = number});
    } else {
        id = address_map_intern(text->map, text->import->profile, g_ascii_strtoull(line, NULL, 16));
    }
    g_array_append_val(text->frames, id);
    return import_check_depth(text->import, text->frames->len);
}

static int on_line(void *context, char *line)
{
    struct text_profile *text = context;
    const char *equals = strchr(g_strchug(line), '=');

    if (*line == '#' && text->records->len && g_str_has_prefix(g_strchug(line + 1), "0x") &&
        !text->is_in_map)
        return read_frame(text, line + 1);
    if (!*line || *line == '#')
        return 0;
    if (type_of(line) != TEXT_UNKNOWN && text->type != TEXT_UNKNOWN)
        return error_set(text->import->error, -EINVAL,
                         "a second profile starts here; give each in a file of its own");
    if (type_of(line) != TEXT_UNKNOWN)
        read_header(text, line);
    else if (text->is_in_map)
        address_map_add_line(text->map, line);
    else if (strcmp(line, "MAPPED_LIBRARIES:") == 0 || g_str_has_prefix(line, "--- Memory map"))
        text->is_in_map = true;
    else if (equals && g_str_has_prefix(line, "cycles/second"))
        text->cycles_per_second = g_ascii_strtod(equals + 1, NULL);
    else if (equals && g_str_has_prefix(line, "sampling period"))
        text->period = g_ascii_strtod(equals + 1, NULL);
    else if (text->type != TEXT_UNKNOWN && g_ascii_isdigit(*line) && strchr(line, '@'))
        return read_record(text, line);
    else if (!equals)
        import_skip_line(text->import, source_line_number(text->import->source));
    return 0;
}

static struct text_record *record_at(const struct text_profile *text, guint index)
{
    return &g_array_index(text->records, struct text_record, index);
}

/* Sets the unit, and returns the position of the chosen one among a record's numbers. */
static size_t choose_heap_number(struct text_profile *text)
{
    static const char *const events[MAX_NUMBERS] = {"inuse_objects", "inuse_space", "alloc_objects",
                                                    "alloc_space"};
    struct import *import = text->import;
    size_t chosen = 3;

    for (guint i = 0; i < text->records->len; i++)
        chosen = record_at(text, i)->numbers[1] > 0 ? 1 : chosen;
    if (!import->options->event)
        import_wants_event(import, events[chosen]);
    for (size_t i = 0; i < MAX_NUMBERS; i++)
        chosen = import_wants_event(import, events[i]) ? i : chosen;
    profile_set_event(import->profile, events[chosen]);
    profile_set_unit(import->profile, chosen % 2 ? UNIT_BYTES : UNIT_COUNT);
    return chosen;
}

static struct import_record weigh_heap(const double *numbers, size_t chosen, double period)
{
    const double *objects = numbers + chosen - chosen % 2;
    double missed = import_missed_per_seen(objects[1], objects[0], period);

    return (struct import_record){
        .measure = {floor(numbers[chosen] * (1 + missed)), floor(*objects * (1 + missed))},
        .time_ns = TIME_UNKNOWN,
        .missed_per_seen = missed,
    };
}

/* Newer releases of Go multiply by the period as they record, and still print it. Then it divides
 * every number, which with few records can also happen by chance. */
static void choose_contention_scale(struct text_profile *text)
{
    bool is_scaled = true;

    text->period = fmax(text->period, 1);
    for (guint i = 0; i < text->records->len; i++)
        is_scaled &= fmod(record_at(text, i)->numbers[0], text->period) == 0 &&
                     fmod(record_at(text, i)->numbers[1], text->period) == 0;
    if (is_scaled && text->period > 1 && pow(text->period, -2.0 * text->records->len) > 1e-4)
        import_note(text->import,
                    "its numbers look multiplied by the sampling period already; if an old release "
                    "of Go wrote it, they are %g times too small, and the profile without debug=1 "
                    "is exact",
                    text->period);
    text->period = is_scaled ? 1 : text->period;
    import_wants_event(text->import, "delay");
    profile_set_event(text->import->profile, "delay");
    profile_set_unit(text->import->profile,
                     text->cycles_per_second > 0 ? UNIT_NANOSECONDS : "cycles");
}

static struct measure weigh(const struct text_profile *text, const double *numbers)
{
    double ns_per_cycle = text->cycles_per_second > 0 ? 1e9 / text->cycles_per_second : 1;

    if (text->type == TEXT_CONTENTION)
        return (struct measure){round(numbers[0] * text->period * ns_per_cycle),
                                numbers[1] * text->period};
    return (struct measure){numbers[0], numbers[0]};
}

static int add_record(struct text_profile *text, const struct text_record *record,
                      size_t heap_number)
{
    struct import *import = text->import;
    uint32_t stack = record->stack;
    int result = 0;

    for (guint i = stack == STACK_ROOT ? record->address_count : 0; i-- > 0 && result == 0;) {
        uint64_t address = g_array_index(text->addresses, uint64_t, record->first_address + i);
        result =
            import_push(import, &stack, address_map_intern(text->map, import->profile, address));
    }
    struct import_record sample = {weigh(text, record->numbers), TIME_UNKNOWN};
    if (text->type == TEXT_HEAP)
        sample = weigh_heap(record->numbers, heap_number, text->period);
    return result ?: import_add(import, stack, sample);
}

static int read_text(struct import *import)
{
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct text_record)),
                      addresses = g_array_new(false, false, sizeof(uint64_t)),
                      frames = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(AddressMap) map = address_map_new();
    struct text_profile text = {import, .records = records, .addresses = addresses,
                                .frames = frames, .map = map};
    int result = import_lines(import, on_line, &text) ?: end_record(&text);
    size_t heap_number = text.type == TEXT_HEAP ? choose_heap_number(&text) : 0;

    if (text.type == TEXT_CONTENTION)
        choose_contention_scale(&text);
    if (text.type == TEXT_COUNTS && import_wants_event(import, text.name))
        profile_set_event(import->profile, text.name);
    for (guint i = 0; i < records->len && result == 0; i++)
        result = add_record(&text, record_at(&text, i), heap_number);
    return result;
}

const struct parser pprof_text_parser = {"pprof-text", .vote = vote, .read = read_text};
