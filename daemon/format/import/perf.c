/* Reads the text of `perf script`. A record runs from one header to the next, whatever blank lines
 * lie between; only with a field set that has no header do blank lines end it. */
#include "format/import/names.h"
#include "format/import/parser.h"
#include "format/import/perf_line.h"
#include "profile/runtime_name.h"

#include <string.h>

#define SIDE_BAND_PREFIX "PERF_RECORD_"
#define LOST_PREFIX SIDE_BAND_PREFIX "LOST lost "

enum record_state {
    NO_RECORD,
    KEEPING,
    PASSING_OVER
};

struct perf {
    struct import *import;
    struct symbol_cache *symbols;
    GArray *frames; /* innermost first */
    GString *comm;
    GString *event;
    GString *doubtful_line; /* a header if a frame follows it, and else a line to skip */
    size_t doubtful_number;
    struct import_record record;
    enum record_state state;
    bool has_header;      /* the open record */
    bool has_only_ip;     /* its frame came from the header, and a call chain would repeat it */
    bool saw_sure_header; /* anywhere so far */
    double lost;
};

static int vote(const char *line)
{
    struct perf_header header;

    if (*line != '\t' && perf_parse_header(line, &header))
        return 2;
    /* bpftrace's perf mode prints such lines too, but with decimal offsets. */
    const char *plus = strrchr(line, '+');
    if (!perf_is_frame(line) || (plus && g_ascii_isdigit(plus[1]) && plus[2] != 'x'))
        return 0;
    return *line == '\t' || perf_is_lone_frame(line) || g_str_has_suffix(line, ")") ? 2 : 0;
}

static enum frame_kind kind_of(const struct perf_frame *frame)
{
    const char *base = strrchr(frame->module, '/') ?: "/";

    if (g_str_has_prefix(base, "/jitted-") ||
        (g_str_has_prefix(base, "/perf-") && g_str_has_suffix(base, ".map")))
        return FRAME_JIT;
    if (g_str_has_prefix(frame->module, "[kernel.") || g_str_has_prefix(base, "/vmlinux") ||
        g_str_has_suffix(base, ".ko") || strstr(base, ".ko.") ||
        (frame->has_kernel_address && strcmp(frame->module, "[vsyscall]") != 0 &&
         strcmp(frame->module, "[unknown]") != 0))
        return FRAME_KERNEL;
    return FRAME_NATIVE;
}

static int add_frame(struct perf *perf, char *line)
{
    struct perf_frame frame = perf_parse_frame(line);
    bool is_inlined = strcmp(frame.module, "inlined") == 0;
    struct frame hints = {
        .kind = kind_of(&frame),
        .flags = is_inlined ? FRAME_INLINED : 0,
        .module = is_inlined ? "" : frame.module,
    };

    if (perf->has_only_ip)
        g_array_set_size(perf->frames, 0);
    perf->has_only_ip = false;
    symbol_cache_append(perf->symbols, frame.symbol, hints, perf->frames);
    return import_check_depth(perf->import, perf->frames->len);
}

/* With `-F +srcline`, a line such as `  parse.c:12` follows each frame. */
static void add_source_line(struct perf *perf, char *line)
{
    struct profile *profile = perf->import->profile;
    bool is_inlined = g_str_has_suffix(line, " (inlined)");

    if (is_inlined)
        line[strlen(line) - strlen(" (inlined)")] = '\0';
    uint32_t number = runtime_name_take_line(line);
    if (perf->state != KEEPING || perf->frames->len == 0 || number == 0)
        return;
    uint32_t *id = &g_array_index(perf->frames, uint32_t, perf->frames->len - 1);
    struct frame frame = *profile_frame(profile, *id);
    frame.file = line;
    frame.line = number;
    frame.flags |= is_inlined ? FRAME_INLINED : 0;
    frame_finish(&frame);
    *id = profile_intern(profile, &frame);
}

static int end_record(struct perf *perf)
{
    struct import *import = perf->import;
    uint32_t stack = STACK_ROOT;
    int result = 0;

    if (perf->state == KEEPING) {
        perf->record.task = perf->comm->str;
        result = import_push_task(import, &stack, perf->comm->str);
        result = result ?: import_push_reversed(import, &stack, perf->frames);
        result = result ?: import_add(import, stack, perf->record);
    }
    perf->state = NO_RECORD;
    g_array_set_size(perf->frames, 0);
    return result;
}

static void choose_unit(struct profile *profile, const char *event)
{
    g_autofree char *base = g_strndup(event, strcspn(event, ":"));
    const char *modifiers = event + strlen(base);

    /* A tracepoint's name has a colon too, and its period counts hits. */
    if (!*base || modifiers[strspn(modifiers, ":ukhIGHpPSDWeb")])
        profile_set_unit(profile, UNIT_COUNT);
    else
        profile_set_unit(profile, strstr(base, "-clock") ? UNIT_NANOSECONDS : base);
}

static int begin_record(struct perf *perf, const struct perf_header *header)
{
    struct import *import = perf->import;
    int result = end_record(perf);

    perf->state = PASSING_OVER;
    perf->has_header = true;
    if (g_str_has_prefix(header->rest, LOST_PREFIX))
        perf->lost += (double)g_ascii_strtoull(header->rest + strlen(LOST_PREFIX), NULL, 10);
    if (result || g_str_has_prefix(header->rest, SIDE_BAND_PREFIX) ||
        (header->event.length && g_str_has_prefix(header->event.start, SIDE_BAND_PREFIX)))
        return result;
    g_string_append_len(g_string_truncate(perf->comm, 0), header->comm.start,
                        (gssize)header->comm.length);
    g_string_append_len(g_string_truncate(perf->event, 0), header->event.start,
                        (gssize)header->event.length);
    if (perf->event->len && !import_wants_event(import, perf->event->str))
        return 0;
    if (import->records == 0)
        profile_set_event(import->profile, perf->event->str);
    if (import->records == 0 && header->period >= 0)
        choose_unit(import->profile, perf->event->str);
    perf->state = KEEPING;
    perf->record =
        (struct import_record){{.weight = header->period >= 0 ? header->period : 1, .count = 1},
                               header->time_ns,
                               header->pid};
    result = header->has_frame ? add_frame(perf, (char *)header->rest) : 0;
    perf->has_only_ip = header->has_frame;
    return result;
}

static void drop_doubtful_line(struct perf *perf)
{
    if (perf->doubtful_line->len)
        import_skip_line(perf->import, perf->doubtful_number);
    g_string_truncate(perf->doubtful_line, 0);
}

static int on_frame(struct perf *perf, char *line)
{
    bool stands_alone = !perf->has_header && perf_is_lone_frame(line);
    int result = 0;

    if (perf->saw_sure_header)
        drop_doubtful_line(perf);
    if (perf->doubtful_line->len || perf->state == NO_RECORD || stands_alone) {
        struct perf_header header;
        perf_parse_header(perf->doubtful_line->str, &header);
        result = begin_record(perf, &header);
        perf->has_header = perf->doubtful_line->len > 0;
        g_string_truncate(perf->doubtful_line, 0);
    }
    return result || perf->state != KEEPING ? result : add_frame(perf, line);
}

static int on_line(void *context, char *line)
{
    struct perf *perf = context;
    struct perf_header header;

    if (!*line)
        return perf->has_header ? 0 : end_record(perf);
    if (*line == '#')
        return 0;
    if (*line != '\t' && perf_parse_header(line, &header) &&
        (header.time_ns != TIME_UNKNOWN || header.event.length || !perf_is_frame(line))) {
        drop_doubtful_line(perf);
        perf->saw_sure_header = true;
        return begin_record(perf, &header);
    }
    if (perf_is_frame(line))
        return on_frame(perf, line);
    if (perf->state != NO_RECORD && g_str_has_prefix(line, "  ") && line[2] != ' ' &&
        strpbrk(line, ":[")) {
        add_source_line(perf, line + 2);
        return 0;
    }
    drop_doubtful_line(perf);
    g_string_assign(perf->doubtful_line, line);
    perf->doubtful_number = source_line_number(perf->import->source);
    return 0;
}

static int read_perf(struct import *import)
{
    g_autoptr(SymbolCache) symbols = symbol_cache_new(import->profile);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) comm = g_string_new(NULL), event = g_string_new(NULL),
                       doubtful_line = g_string_new(NULL);
    struct perf perf = {import, symbols, frames, comm, event, doubtful_line};

    profile_set_unit(import->profile, UNIT_SAMPLES);
    int result = import_lines(import, on_line, &perf) ?: end_record(&perf);
    drop_doubtful_line(&perf);
    if (perf.lost > 0)
        import->profile->info.lost_share = perf.lost / (perf.lost + (double)import->records);
    return result;
}

const struct parser perf_parser = {"perf", .vote = vote, .read = read_perf};
