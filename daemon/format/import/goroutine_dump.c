/* Reads the stacks of all goroutines, as Go prints them for `?debug=2`, a panic or SIGQUIT. After
 * `goroutine 1 [running]:`, each frame has a line for its call and an indented one for its place.
 */
#include "format/import/names.h"
#include "format/import/parser.h"
#include "profile/runtime_name.h"

#include <string.h>

struct goroutine_dump {
    struct import *import;
    GArray *frames; /* innermost first */
    GString *call;  /* the function whose place comes next, or empty */
    bool is_open;
};

static bool is_header(const char *line)
{
    return g_str_has_prefix(line, "goroutine ") && g_ascii_isdigit(line[strlen("goroutine ")]) &&
           g_str_has_suffix(line, "]:");
}

/* The header must outweigh its frames, whose lines may look like a tracer's. */
static int vote(const char *line)
{
    return is_header(line) ? 1000 : 0;
}

static int end_goroutine(struct goroutine_dump *dump)
{
    uint32_t stack = STACK_ROOT;
    int result = import_push_reversed(dump->import, &stack, dump->frames);

    if (result == 0 && dump->is_open)
        result = import_add(dump->import, stack, (struct import_record){{1, 1}, TIME_UNKNOWN});
    g_array_set_size(dump->frames, 0);
    g_string_truncate(dump->call, 0);
    return result;
}

/* The place may be followed by ` +0x1d`, and by registers from ` fp=` on. */
static int add_frame(struct goroutine_dump *dump, char *place)
{
    char *end = strstr(place, " +0x") ?: strstr(place, " fp=");

    if (end)
        *end = '\0';
    uint32_t line = runtime_name_take_line(place);
    uint32_t id =
        names_intern_function(dump->import->profile,
                              (struct frame){.name = dump->call->str, .file = place, .line = line});
    g_array_append_val(dump->frames, id);
    g_string_truncate(dump->call, 0);
    return import_check_depth(dump->import, dump->frames->len);
}

static int on_line(void *context, char *line)
{
    struct goroutine_dump *dump = context;
    const char *arguments = strrchr(line, '(');
    int result = 0;

    if (!*line)
        return 0;
    if (is_header(line) || g_str_has_prefix(line, "created by ")) {
        result = end_goroutine(dump);
        dump->is_open = is_header(line);
    } else if (g_ascii_isspace(*line)) {
        result = dump->call->len ? add_frame(dump, g_strchug(line)) : 0;
    } else if (dump->is_open && arguments && g_str_has_suffix(line, ")")) {
        g_string_append_len(g_string_truncate(dump->call, 0), line, arguments - line);
    } else if (dump->is_open && g_str_has_suffix(line, "frames elided...")) {
        uint32_t id =
            profile_intern_name(dump->import->profile, FRAME_MARKER, FRAME_NAME_TRUNCATED);
        g_array_append_val(dump->frames, id);
        result = import_check_depth(dump->import, dump->frames->len);
    } else {
        import_skip_line(dump->import, source_line_number(dump->import->source));
    }
    return result;
}

static int read_dump(struct import *import)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GString) call = g_string_new(NULL);
    struct goroutine_dump dump = {import, frames, call};

    profile_set_event(import->profile, "goroutine");
    return import_lines(import, on_line, &dump) ?: end_goroutine(&dump);
}

const struct parser goroutine_dump_parser = {"goroutine-dump", .vote = vote, .read = read_dump};
