/* Makes one pass over a script's source. It does not parse: `function`, `=>` and a minified
 * method's `){` count as definitions wherever they are. A wrong guess only adds a column. */
#include "runtime/v8/lines.h"

enum {
    LONG_LINE_UNITS = 500,
    BUNDLE_MAX_LINES = 4, /* a banner, the code, the map's name, and an empty one */
};

#define KEYWORD_FUNCTION UINT64_C(0x66756e6374696f6e)
#define END_OF_MAPPING_URL UINT64_C(0x70696e6755524c3d) /* `pingURL=` */

struct script_line {
    uint32_t start : 30;
    uint32_t definitions : 2; /* it stops at 2 */
};

struct v8_lines {
    GArray *lines;
    uint32_t length;
    uint64_t recent;  /* the last eight characters, the newest in the low byte */
    bool awaits_body; /* so that `function(){` counts once */
    bool names_map;
};

struct v8_lines *v8_lines_new(void)
{
    struct v8_lines *lines = g_new0(struct v8_lines, 1);

    lines->lines = g_array_new(FALSE, TRUE, sizeof(struct script_line));
    g_array_set_size(lines->lines, 1);
    return lines;
}

void v8_lines_free(struct v8_lines *lines)
{
    g_array_unref(lines->lines);
    g_free(lines);
}

static struct script_line *line_at(const struct v8_lines *lines, size_t index)
{
    return &g_array_index(lines->lines, struct script_line, index);
}

static bool ends_definition(struct v8_lines *lines)
{
    uint16_t pair = (uint16_t)lines->recent;
    bool is_method = pair == (')' << 8 | '{') && !lines->awaits_body;

    if (lines->recent == KEYWORD_FUNCTION)
        return lines->awaits_body = true;
    if ((uint8_t)pair == '{')
        lines->awaits_body = false;
    return is_method || pair == ('=' << 8 | '>');
}

/* ECMAScript has four line terminators, and CR LF is one line's end. */
void v8_lines_add(const gunichar2 *units, size_t count, void *data)
{
    struct v8_lines *lines = data;

    for (size_t i = 0; i < count && lines->lines->len < V8_LINES_MAX; i++) {
        struct script_line *last = line_at(lines, lines->lines->len - 1);
        gunichar2 unit = units[i];

        lines->length++;
        lines->recent = lines->recent << 8 | MIN(unit, UINT8_MAX);
        lines->names_map |= lines->recent == END_OF_MAPPING_URL;
        if ((uint16_t)lines->recent == ('\r' << 8 | '\n'))
            last->start = lines->length;
        else if (unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029)
            g_array_append_val(lines->lines, (struct script_line){lines->length});
        else if (ends_definition(lines) && last->definitions < 2)
            last->definitions++;
    }
}

size_t v8_lines_count(const struct v8_lines *lines)
{
    return lines->lines->len;
}

struct v8_place v8_lines_find(const struct v8_lines *lines, uint32_t position)
{
    guint low = 1;

    for (guint high = lines->lines->len; low < high;) {
        guint middle = low + (high - low) / 2;

        if (line_at(lines, middle)->start <= position)
            low = middle + 1;
        else
            high = middle;
    }

    const struct script_line *line = line_at(lines, low - 1);
    uint32_t end = low < lines->lines->len ? line[1].start : lines->length;

    return (struct v8_place){
        .line = low,
        .column = position - line->start + 1,
        .is_shared = line->definitions > 1,
        .is_minified = end - line->start > LONG_LINE_UNITS ||
                       (lines->names_map && lines->lines->len <= BUNDLE_MAX_LINES),
    };
}
