/* Turns the names in an imported file into frames. */
#include "format/import/names.h"
#include "profile/classify.h"
#include "profile/filter.h"
#include "profile/frame_text.h"
#include "profile/runtime_name.h"
#include "profile/unnamed.h"

#include <string.h>
#include <xxhash.h>

enum {
    SUFFIX_LENGTH = 4
};

static bool is_address(const char *text)
{
    return g_str_has_prefix(text, "0x") && text[2 + strspn(text + 2, "0123456789abcdef")] == '\0';
}

static bool is_unnamed(const char *name)
{
    const char *offset = strrchr(name, '+');
    const char *library = strstr(name, ".so");

    return unnamed_is_placeholder(name) || is_address(name) ||
           (offset && is_address(offset + 1) && (library || !strpbrk(name, ":(`")));
}

static uint32_t intern(struct profile *profile, struct frame frame)
{
    static const char *const markers[] = {FRAME_NAME_INCOMPLETE, FRAME_NAME_TRUNCATED,
                                          FRAME_NAME_NO_FRAMES, NULL};

    frame_finish(&frame);
    if (frame.kind == FRAME_NATIVE && g_strv_contains(markers, frame.name))
        frame.kind = FRAME_MARKER;
    if (is_unnamed(frame.name))
        frame.flags |= FRAME_UNNAMED;
    /* A name in V8's own spelling stays as it is, but its tier can still be shown. */
    g_autofree char *pieces = g_strdup(frame.name);
    struct frame script = frame;
    if (frame.kind == FRAME_NATIVE && runtime_name_parse(pieces, &script))
        frame.tier = script.tier;
    frame.category = classify_frame(&frame);
    frame_finish(&frame);
    return profile_intern(profile, &frame);
}

/* Cuts a suffix off `name`, which is the frame's, and applies it. */
static void take_suffix(char *name, struct frame *frame)
{
    char *suffix = name + MAX(strlen(name), SUFFIX_LENGTH) - SUFFIX_LENGTH;
    /* async-profiler's marks of the interpreter and of C1 */
    bool is_java_tier = strcmp(suffix, "_[0]") == 0 || strcmp(suffix, "_[1]") == 0;

    if (suffix == name)
        return;
    if (strcmp(suffix, "_[k]") == 0)
        frame->kind = FRAME_KERNEL;
    else if (strcmp(suffix, "_[i]") == 0)
        frame->flags |= FRAME_INLINED;
    else if (strcmp(suffix, "_[j]") == 0)
        frame->kind = frame->kind == FRAME_NATIVE ? FRAME_JIT : frame->kind;
    else if (is_java_tier)
        frame->kind = FRAME_JAVA;
    else
        return;
    if (is_java_tier)
        frame->tier = suffix[2] == '0' ? TIER_INTERPRETED : TIER_BASELINE;
    *suffix = '\0';
}

uint32_t names_intern_function(struct profile *profile, struct frame frame)
{
    g_autofree char *name = g_strdup(frame.name);

    take_suffix(name, &frame);
    frame.name = name;
    return intern(profile, frame);
}

/* Splits a runtime frame's text, in place, into the fields that frame_text() joined. */
static void split_runtime_text(char *text, struct frame *frame)
{
    char *opening = g_strrstr(text, " (");
    char *last = text + strlen(text) - 1;

    frame->tier = text[1] ? tier_from_mark(*text) : TIER_NONE;
    frame->name = text += frame->tier != TIER_NONE;
    if (opening && *last == ')') {
        *opening = *last = '\0';
        frame->file = opening + 2;
        frame->line = runtime_name_take_line(opening + 2);
        frame->kind = classify_file(frame->file, false);
        if (frame->kind == FRAME_NATIVE || frame->kind == FRAME_JAVASCRIPT)
            frame->kind = FRAME_PYTHON;
    } else if (strchr(text, ' ')) {
        runtime_name_split_script(text, frame);
        if (!frame->first_line && classify_file(frame->file, false) != FRAME_JAVASCRIPT)
            frame->name = "";
    } else if (strpbrk(text, "./") && !strstr(text, "+0x")) {
        frame->kind = FRAME_JAVA;
    }
}

uint32_t names_intern_text(struct profile *profile, const char *whole)
{
    g_autofree char *name = g_strdup(whole);
    struct frame plain = {.name = name};

    take_suffix(name, &plain);
    if (plain.kind != FRAME_JIT)
        return intern(profile, plain);

    g_autofree char *pieces = g_strdup(name);
    struct frame split = plain;
    split_runtime_text(pieces, &split);
    frame_finish(&split);
    g_autofree char *rebuilt = frame_text(&split, FRAME_TEXT_ALL);
    /* Use the split frame only if it prints as the input did. One with a line would not, since
     * lines are hidden by default. */
    return intern(profile, strcmp(rebuilt, whole) == 0 && !split.line ? split : plain);
}

char *names_unnamed(const char *module, uint64_t offset)
{
    g_autofree char *base = g_path_get_basename(module);

    return *module ? g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", base, offset)
                   : g_strdup_printf("0x%" G_GINT64_MODIFIER "x", offset);
}

guint names_hash(gconstpointer name)
{
    return (guint)XXH3_64bits(name, strlen(name));
}
