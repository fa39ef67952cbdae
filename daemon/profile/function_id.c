/* Gives each frame the id of its function. */
#include "profile/function_id.h"

#include "profile/classify.h"
#include "profile/frame_text.h"
#include "profile/language.h"
#include "profile/runtime_name.h"

#include <string.h>
#include <xxhash.h>

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

bool function_file_is_unit(const char *file)
{
    static const char *const extensions[] = {".c", ".cc", ".cpp", ".cxx", ".C", ".m", ".mm", NULL};
    const char *extension = strrchr(file, '.');

    return extension && g_strv_contains(extensions, extension);
}

/* `work (app.py:12)`, in which the line is the one being executed. */
static bool parse_position(char *text, struct frame *frame)
{
    char *opening = g_strrstr(text, " (");

    if (!opening || !g_str_has_suffix(text, ")"))
        return false;
    text[strlen(text) - 1] = '\0';
    *opening = '\0';
    frame->name = text;
    frame->file = opening + 2;
    frame->line = runtime_name_take_line(opening + 2);
    frame->kind = classify_file(frame->file, false);
    return language_shows_file(frame->kind) || frame->kind == FRAME_JAVA;
}

static bool parse_name(char *text, struct frame *frame)
{
    if (runtime_name_parse(text, frame))
        return true;
    if (strcmp(frame_language_name(frame), "js") != 0 && frame->category != CATEGORY_APP)
        return parse_position(text, frame);
    frame->tier = tier_from_mark(*text);
    runtime_name_split_script(text + (frame->tier != TIER_NONE), frame);
    return *frame->file;
}

struct frame *function_parse(const struct frame *frame)
{
    if ((frame->kind != FRAME_NATIVE && frame->kind != FRAME_JIT) || *frame->file ||
        !strpbrk(frame->name, " :"))
        return NULL;

    g_autofree char *text = g_strdup(frame->name);
    struct frame parsed = *frame;
    if (!parse_name(text, &parsed))
        return NULL;
    parsed.category = classify_frame(&parsed);
    return frame_copy(&parsed);
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* A rebuild in another folder keeps its ids, since a binary counts by its name alone. */
static uint64_t hash_function(const struct frame *frame)
{
    /* Folded stacks mark an inlined frame in place of its language, and tell no language without a
     * file. */
    bool has_file = language_shows_file(frame->kind) && *frame->file;
    bool is_plain = frame->kind == FRAME_JIT ||
                    (language_of(frame->kind) && frame->kind != FRAME_JAVASCRIPT && !has_file);
    uint64_t id = hash_text(is_plain ? FRAME_NATIVE : frame->kind, frame->name);

    if (frame->kind == FRAME_JAVASCRIPT || has_file)
        return hash_text(id + frame->first_line + (frame->offset << 32), frame->file);
    return hash_text(id, frame->kind == FRAME_NATIVE ? path_name(frame->module) : "");
}

static gpointer name_in_module(const struct frame *frame)
{
    return GSIZE_TO_POINTER(hash_text(hash_text(0, frame->name), frame->module));
}

/* A native frame has the file of its line, which for one function can also be a header or a
 * grammar. So the file counts only for names that one binary has in several C files. */
static GHashTable *find_shared_names(const GPtrArray *frames)
{
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
    GHashTable *shared = g_hash_table_new(NULL, NULL);

    for (guint id = 0; id < frames->len; id++) {
        const struct frame *frame = frames->pdata[id];
        if (frame->kind != FRAME_NATIVE || !function_file_is_unit(frame->file))
            continue;
        const char *unit = g_hash_table_lookup(units, name_in_module(frame));
        if (!unit)
            g_hash_table_insert(units, name_in_module(frame), (gpointer)frame->file);
        else if (strcmp(unit, frame->file) != 0)
            g_hash_table_add(shared, name_in_module(frame));
    }
    return shared;
}

uint64_t *function_ids_new(const GPtrArray *frames)
{
    g_autoptr(GHashTable) shared = find_shared_names(frames);
    uint64_t *ids = g_new0(uint64_t, frames->len + 1);

    for (guint id = 0; id < frames->len; id++) {
        const struct frame *frame = frames->pdata[id];
        if (frame_is_group(frame))
            continue;
        g_autofree struct frame *parsed = function_parse(frame);
        ids[id] = hash_function(parsed ?: frame);
        if (frame->kind == FRAME_NATIVE && function_file_is_unit(frame->file) &&
            g_hash_table_contains(shared, name_in_module(frame)))
            ids[id] = hash_text(ids[id], frame->file);
    }
    return ids;
}

bool function_id_fits(const struct frame *frame, const char *text)
{
    g_autofree struct frame *parsed = function_parse(frame);
    uint64_t id = hash_function(parsed ?: frame);
    guint64 wanted = 0;

    return !frame_is_group(frame) &&
           g_ascii_string_to_unsigned(text, 16, 0, UINT64_MAX, &wanted, NULL) &&
           (wanted == id || wanted == hash_text(id, frame->file));
}
