/* Reads DTrace's and bcc's stacks: indented frames, innermost first, closed by a line with only a
 * count. DTrace may instead print `comm pid time: probe:` before each sample, as 0x had it do. */
#include "format/import/names.h"
#include "format/import/parser.h"

#include <stdlib.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

/* DTrace indents a key, such as the command's name, by less than its frames. */
enum {
    DTRACE_KEY_INDENT = 2,
    BARE_ADDRESS_DIGITS = 16
};

struct counted {
    struct import *import;
    struct symbol_cache *symbols;
    GArray *frames; /* innermost first */
    GString *process;
    struct import_record record;
    size_t first_line; /* of the open record */
    size_t line_count;
    bool is_bcc;
    bool is_one_sample; /* it began with a header, and has no count */
};

static bool is_count(const char *line, double *count)
{
    size_t blanks = strspn(line, " \t");

    return blanks > 0 && import_parse_weight(line + blanks, strlen(line + blanks), count);
}

/* Matches `comm pid time: probe:`, and finds where the name ends. */
static bool is_sample_header(const char *line, const char **comm_end)
{
    const char *colon = g_strrstr(line, ": ");
    const char *at = colon;

    if (g_ascii_isspace(*line) || !colon || !g_str_has_suffix(line, ":"))
        return false;
    for (int number = 0; number < 2; number++) {
        const char *end = at;
        while (at > line && g_ascii_isdigit(at[-1]))
            at--;
        if (at == end || at == line || *--at != ' ')
            return false;
    }
    *comm_end = at;
    return true;
}

/* `CPU ID FUNCTION:NAME`, and the probes' lines under it. */
static bool is_dtrace_banner(const char *line)
{
    const char *after_numbers = line + strspn(line, " 0123456789");

    return strstr(line, "FUNCTION:NAME") || g_str_has_prefix(line, "dtrace: ") ||
           (g_ascii_isdigit(line[strspn(line, " ")]) && after_numbers[-1] == ' ' &&
            strchr(after_numbers, ':') && !strchr(after_numbers, ' '));
}

static bool is_bcc_banner(const char *line)
{
    return g_str_has_prefix(line, "Sampling at ") || g_str_has_prefix(line, "Tracing ") ||
           g_str_has_prefix(line, "Detaching") || strcmp(line, "^C") == 0;
}

static int vote_dtrace(const char *line)
{
    const char *comm_end = NULL;
    double count = 0;

    if (is_sample_header(line, &comm_end) || strstr(line, "FUNCTION:NAME"))
        return 3;
    return is_count(line, &count) ||
           (*line == ' ' && (strchr(line, '`') || g_str_has_prefix(line, "              0x")));
}

static int vote_bcc(const char *line)
{
    const char *text = line + strspn(line, " ");
    double count = 0;

    if ((is_bcc_banner(line) && *line != '^') || (text != line && g_str_has_prefix(text, "-  ")) ||
        strcmp(text, "--") == 0)
        return 3;
    return is_count(line, &count);
}

static int end_record(struct counted *counted, double weight)
{
    struct import *import = counted->import;
    uint32_t stack = STACK_ROOT;
    int result = import_push_task(import, &stack, counted->process->str);

    counted->record.measure = (struct measure){.weight = weight, .count = weight};
    counted->record.task = counted->process->str;
    result = result ?: import_push_reversed(import, &stack, counted->frames);
    result = result ?: import_add(import, stack, counted->record);
    g_array_set_size(counted->frames, 0);
    g_string_truncate(counted->process, 0);
    counted->record = (struct import_record){.time_ns = TIME_UNKNOWN};
    counted->line_count = 0;
    counted->is_one_sample = false;
    return result;
}

/* Frames that are not followed by a count are reported as skipped lines. */
static int close_record(struct counted *counted)
{
    if (counted->is_one_sample)
        return end_record(counted, 1);
    for (size_t i = 0; i < counted->line_count; i++)
        import_skip_line(counted->import, counted->first_line + i);
    counted->line_count = 0;
    g_array_set_size(counted->frames, 0);
    return 0;
}

/* The header's time is ignored, because each script chooses its own unit for it. */
static int begin_sample(struct counted *counted, const char *line, const char *comm_end)
{
    int result = close_record(counted);

    g_string_append_len(g_string_truncate(counted->process, 0), line, comm_end - line);
    counted->record.pid = g_ascii_strtoll(comm_end, NULL, 10) ?: -1;
    counted->is_one_sample = true;
    return result;
}

/* bcc names the process last, as `-  comm (pid)` or `comm [pid]`. */
static bool take_bcc_process(struct counted *counted, const char *text)
{
    const char *space = strrchr(text, ' ');
    bool has_dash = g_str_has_prefix(text, "- ");

    if (!space || space[1] != (has_dash ? '(' : '[') ||
        strspn(space + 2, "0123456789") + 1 != strlen(space + 2))
        return false;
    const char *name = has_dash ? text + 1 + strspn(text + 1, " ") : text;
    g_string_append_len(g_string_truncate(counted->process, 0), name, MAX(space - name, 0));
    counted->record.pid = g_ascii_strtoll(space + 2, NULL, 10) ?: -1;
    return true;
}

/* bcc's `--` follows the kernel's frames. */
static void mark_kernel_frames(struct counted *counted)
{
    struct profile *profile = counted->import->profile;

    for (guint i = counted->frames->len; i-- > 0;) {
        uint32_t *id = &g_array_index(counted->frames, uint32_t, i);
        struct frame frame = *profile_frame(profile, *id);
        if (frame.kind == FRAME_KERNEL)
            return;
        frame.kind = FRAME_KERNEL;
        *id = names_intern_function(profile, frame);
    }
}

static const char *without_address(const char *text)
{
    bool has_prefix = g_str_has_prefix(text, "0x");
    const char *digits = has_prefix ? text + 2 : text;
    size_t count = strspn(digits, HEX_DIGITS);

    return digits[count] == ' ' && (has_prefix || count == BARE_ADDRESS_DIGITS)
               ? digits + count + strspn(digits + count, " ")
               : text;
}

static int on_indented_line(struct counted *counted, const char *line)
{
    size_t indent = strspn(line, " \t");
    const char *text = line + indent;

    if (counted->line_count++ == 0)
        counted->first_line = source_line_number(counted->import->source);
    if (counted->is_bcc && strcmp(text, "--") == 0)
        mark_kernel_frames(counted);
    else if (!counted->is_bcc && indent == DTRACE_KEY_INDENT && counted->line_count == 1 &&
             !strchr(text, '`'))
        g_string_assign(counted->process, text);
    else if (!counted->is_bcc || !take_bcc_process(counted, text))
        symbol_cache_append(counted->symbols, without_address(text), (struct frame){0},
                            counted->frames);
    return import_check_depth(counted->import, counted->frames->len);
}

static int on_line(void *context, char *line)
{
    struct counted *counted = context;
    struct import *import = counted->import;
    const char *comm_end = NULL;
    double count = 0;

    if (!*line || *line == '#' || (!counted->is_bcc && is_dtrace_banner(line)))
        return 0;
    if (is_count(line, &count))
        return end_record(counted, count);
    if (g_ascii_isspace(*line))
        return on_indented_line(counted, line);
    if (is_sample_header(line, &comm_end))
        return begin_sample(counted, line, comm_end);
    if (!is_bcc_banner(line))
        import_skip_line(import, source_line_number(import->source));
    else if (strstr(line, "(us)"))
        profile_set_unit(import->profile, UNIT_MICROSECONDS);
    else if (g_str_has_prefix(line, "Sampling at "))
        profile_set_unit(import->profile, UNIT_SAMPLES);
    return 0;
}

static int read_counted(struct import *import, bool is_bcc)
{
    g_autoptr(SymbolCache) symbols = symbol_cache_new(import->profile);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) process = g_string_new(NULL);
    struct counted counted = {import,          symbols, frames, process, {.time_ns = TIME_UNKNOWN},
                              .is_bcc = is_bcc};

    return import_lines(import, on_line, &counted) ?: close_record(&counted);
}

static int read_dtrace(struct import *import)
{
    profile_set_unit(import->profile, UNIT_SAMPLES);
    return read_counted(import, false);
}

static int read_bcc(struct import *import)
{
    return read_counted(import, true);
}

const struct parser dtrace_parser = {"dtrace", .vote = vote_dtrace, .read = read_dtrace};
const struct parser bcc_parser = {"bcc", .vote = vote_bcc, .read = read_bcc};
