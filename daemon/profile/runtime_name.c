/* Parses the names that V8 and CPython write in perf maps. */
#include "profile/runtime_name.h"

#include "profile/classify.h"
#include "profile/frame_text.h"

#include <stdlib.h>
#include <string.h>

#define ANONYMOUS "(anonymous)"
#define PYTHON_PREFIX "py::"

/* A perf map does not say whether a line is minified, but few others define a function so far in.
 */
enum {
    ORDINARY_COLUMN_MAX = 120
};

static const char *const v8_prefixes[] = {
    "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};

/* Names and paths may both have spaces, so these say where the one ends. */
static const char *const script_starts[] = {" native ", " file://", " node:", " /"};

uint32_t runtime_name_take_line(char *text)
{
    char *colon = strrchr(text, ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;

    if (digits == 0 || digits > 9 || colon[1 + digits])
        return 0;
    *colon = '\0';
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

void runtime_name_split_script(char *text, struct frame *frame)
{
    uint32_t last_number = runtime_name_take_line(text);
    uint32_t line = runtime_name_take_line(text);
    char *space = NULL;

    frame->kind = FRAME_JAVASCRIPT;
    frame->first_line = line ?: last_number;
    frame->offset = line ? last_number : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(script_starts) && !space; i++)
        space = strstr(text, script_starts[i]);
    if (!space && (g_str_has_prefix(text, "native ") || !strchr(text, ' '))) {
        bool is_file = frame->first_line || classify_file(text, false) == FRAME_JAVASCRIPT;
        frame->name = is_file ? ANONYMOUS : text;
        frame->file = is_file ? text : "";
        return;
    }
    space = space ?: strrchr(text, ' ');
    *space = '\0';
    frame->name = *text ? text : ANONYMOUS;
    frame->file = space + 1;
}

/* Returns the text after a tier's mark. From V8 13 the mark has an `o` before it for code that is
 * entered in a loop, and a `'` after it for code that is specialized to one closure. */
static char *take_tier(char *text, struct frame *frame)
{
    char *mark = text + (*text == 'o');

    frame->tier = tier_from_mark(*mark);
    if (frame->tier == TIER_NONE)
        return text;
    return mark + 1 + (mark[1] == '\'');
}

/* A WebAssembly function is `NAME-INDEX-COMPILER`. */
static bool parse_wasm(char *text, struct frame *frame)
{
    bool is_optimized = g_str_has_suffix(text, "-turbofan");

    if (!is_optimized && !g_str_has_suffix(text, "-liftoff"))
        return false;
    *strrchr(text, '-') = '\0';

    char *index = strrchr(text, '-');

    if (index && index > text && g_ascii_isdigit(index[1]))
        *index = '\0';
    frame->kind = FRAME_JAVASCRIPT;
    frame->name = text;
    frame->file = RUNTIME_NAME_WASM_FILE;
    frame->tier = is_optimized ? TIER_OPTIMIZED : TIER_BASELINE;
    return true;
}

bool runtime_name_parse(char *text, struct frame *frame)
{
    if (g_str_has_prefix(text, PYTHON_PREFIX)) {
        char *name = text + strlen(PYTHON_PREFIX);
        char *colon = strchr(name, ':');
        /* pybind11's C++ namespace has the same prefix. */
        if (!colon || colon[1] == ':')
            return false;
        *colon = '\0';
        frame->kind = FRAME_PYTHON;
        frame->name = name;
        frame->file = colon + 1;
        return true;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(v8_prefixes); i++) {
        if (!g_str_has_prefix(text, v8_prefixes[i]) || text[strlen(v8_prefixes[i])] == ':')
            continue;
        text += strlen(v8_prefixes[i]);
        if (parse_wasm(text, frame))
            return true;
        runtime_name_split_script(take_tier(text, frame), frame);
        if (frame->offset <= ORDINARY_COLUMN_MAX)
            frame->offset = 0;
        return true;
    }
    return false;
}
