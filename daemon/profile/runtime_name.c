/* Parses the names that V8 and CPython write in perf maps. */
#include "profile/runtime_name.h"

#include "profile/classify.h"
#include "profile/frame_text.h"

#include <stdlib.h>
#include <string.h>

#define ANONYMOUS "(anonymous)"
#define PYTHON_PREFIX "py::"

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
    char *space = NULL;

    frame->kind = FRAME_JAVASCRIPT;
    frame->first_line = runtime_name_take_line(text) ?: last_number;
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
        frame->tier = tier_from_mark(*text);
        text += frame->tier != TIER_NONE;

        runtime_name_split_script(text, frame);
        return true;
    }
    return false;
}
