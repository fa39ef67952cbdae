/* Formats a frame as text, and names its category, language and tier. */
#include "profile/frame_text.h"

#include "profile/language.h"

/* The kinds that are no language. */
static const struct {
    const char *suffix;
    const char *language;
    const char *category; /* NULL if the frame's own applies */
} kinds[FRAME_KIND_COUNT] = {
    [FRAME_NATIVE] = {"", "c", NULL},        [FRAME_KERNEL] = {"_[k]", "kernel", "kernel"},
    [FRAME_JIT] = {"_[j]", "jit", NULL},     [FRAME_TYPE] = {"", "none", "type"},
    [FRAME_MARKER] = {"", "none", "marker"}, [FRAME_PROCESS] = {"", "none", "process"},
    [FRAME_THREAD] = {"", "none", "thread"}, [FRAME_LABEL] = {"", "none", "label"},
};

static const struct {
    const char *name;
    bool is_script;
} categories[CATEGORY_COUNT] = {
    [CATEGORY_NATIVE_C] = {"nativeC", false},
    [CATEGORY_APP] = {"app", true},
    [CATEGORY_DEPS] = {"deps", true},
    [CATEGORY_CORE] = {"core", true},
    [CATEGORY_V8] = {"v8", false},
    [CATEGORY_REGEXP] = {"regexp", false},
    [CATEGORY_NATIVE_JS] = {"nativeJS", true},
    [CATEGORY_INTERPRETER] = {"interpreter", false},
};

static const struct {
    const char *name;
    const char *mark;
} tiers[TIER_COUNT] = {
    [TIER_NONE] = {NULL, ""},
    [TIER_INTERPRETED] = {"interpreted", "~"},
    [TIER_BASELINE] = {"baseline", "^"},
    [TIER_MIDDLE] = {"middle", "+"},
    [TIER_OPTIMIZED] = {"optimized", "*"},
};

const char *frame_suffix(const struct frame *frame)
{
    return frame->flags & FRAME_INLINED ? "_[i]" : kinds[frame->kind].suffix ?: "_[j]";
}

const char *frame_category_name(const struct frame *frame)
{
    return kinds[frame->kind].category ?: categories[frame->category].name;
}

const char *frame_language_name(const struct frame *frame)
{
    /* Imported text keeps its spelling, so only its category says that it is JavaScript. */
    if (frame->kind == FRAME_NATIVE && categories[frame->category].is_script)
        return language_of(FRAME_JAVASCRIPT)->name;
    return kinds[frame->kind].language ?: language_of(frame->kind)->name;
}

const char *frame_tier_name(const struct frame *frame)
{
    return tiers[frame->tier].name;
}

enum frame_tier tier_from_mark(char mark)
{
    for (enum frame_tier tier = TIER_NONE + 1; tier < TIER_COUNT; tier++)
        if (tiers[tier].mark[0] == mark)
            return tier;
    return TIER_NONE;
}

static void append_source(GString *text, const struct frame *frame, uint32_t line)
{
    if (frame->kind == FRAME_JAVASCRIPT) {
        if (*frame->file)
            g_string_append_printf(text, " %s", frame->file);
        if (*frame->file && (line || frame->first_line))
            g_string_append_printf(text, ":%u", line ?: frame->first_line);
        if (*frame->file && frame_column(frame) && (!line || line == frame->first_line))
            g_string_append_printf(text, ":%u", frame_column(frame));
    } else if (line) {
        g_string_append_printf(text, " (%s:%u)", frame->file, line);
    } else if (language_shows_file(frame->kind) && *frame->file) {
        g_string_append_printf(text, " (%s)", frame->file);
    }
}

void frame_append_text(GString *text, const struct frame *frame, unsigned parts)
{
    if (parts & FRAME_TEXT_TIER && frame->kind != FRAME_NATIVE)
        g_string_append(text, tiers[frame->tier].mark);
    if (*frame->name)
        g_string_append(text, frame->name);
    else
        g_string_append(text, frame->kind == FRAME_JAVASCRIPT ? "(anonymous)" : "[no name]");
    g_string_append(text, frame->signature);
    append_source(text, frame, parts & FRAME_TEXT_LINE ? frame->line : 0);
    if (parts & FRAME_TEXT_SUFFIX)
        g_string_append(text, frame_suffix(frame));
}

char *frame_text(const struct frame *frame, unsigned parts)
{
    GString *text = g_string_new(NULL);

    frame_append_text(text, frame, parts);
    return g_string_free(text, false);
}

char *frame_function_name(const struct frame *frame)
{
    struct frame function = *frame;

    function.file = "";
    return frame_text(&function, FRAME_TEXT_TIER);
}
