/* The table of output formats, and the helpers that their writers share. */
#include "format/format.h"

#include "format/writers.h"
#include "profile/filter.h"
#include "profile/tree.h"

#include <errno.h>
#include <string.h>

#define TEXT "text/plain; charset=utf-8"
#define JSON "application/json"
#define SVG "image/svg+xml"

const struct format formats[] = {
    {"folded", TEXT, ".folded", .shows_diffs = true, .write = write_folded},
    {"json", JSON, ".json", .shows_diffs = true, .write = write_json},
    {"flat", JSON, ".flat.json", .shows_diffs = true, .keep = KEEP_FUNCTIONS, .write = write_flat},
    {"svg", SVG, ".svg", .shows_diffs = true, .write = write_svg},
    {"html", "text/html; charset=utf-8", ".html", .shows_diffs = true, .filters_itself = true,
     .write = write_html},
    {"png", "image/png", ".png", .is_binary = true, .shows_diffs = true, .write = write_png},
    {"pprof", "application/octet-stream", ".pb.gz", .is_binary = true,
     .keep = KEEP_SOURCE | KEEP_LABELS, .stack_bytes = 64, .path_frame_bytes = 12,
     .write = write_pprof},
    {"cpuprofile", JSON, ".cpuprofile", .uses_times = true, .keep = KEEP_SOURCE | KEEP_FRACTIONS,
     .stack_bytes = 160, .write = write_cpuprofile},
    {"speedscope", JSON, ".speedscope.json", .uses_times = true, .keep = KEEP_FRACTIONS,
     .write = write_speedscope},
    {"animated", SVG, ".animated.svg", .uses_times = true, .keep = KEEP_FRACTIONS,
     .stack_bytes = 400, .write = write_animated},
    {"text", TEXT, ".txt", .shows_diffs = true, .keep = KEEP_ROWS, .write = write_text},
};
const size_t format_count = G_N_ELEMENTS(formats);

static const struct {
    const char *extension;
    const char *format;
} other_extensions[] = {
    {".out", "folded"},     {".collapsed", "folded"},
    {".htm", "html"},       {".pprof", "pprof"},
    {".pb", "pprof"},       {".prof", "pprof"},
    {".pprof.gz", "pprof"}, {".speedscope", "speedscope"},
};

static const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < format_count; i++)
        if (g_ascii_strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

static char *list_names(bool diffs_only)
{
    GString *names = g_string_new(NULL);

    for (size_t i = 0; i < format_count; i++)
        if (formats[i].shows_diffs || !diffs_only)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", formats[i].name);
    return g_string_free(names, false);
}

const struct format *format_find(const char *name, struct error *error)
{
    const struct format *format = format_named(name ?: "folded");

    if (!format) {
        g_autofree char *names = list_names(false);
        error_set(error, -EINVAL, "format: '%s' is not one of %s", name, names);
    }
    return format;
}

const struct format *format_for_path(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    const struct format *best = NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(other_extensions); i++)
        if (g_str_has_suffix(lower, other_extensions[i].extension))
            return format_named(other_extensions[i].format);
    for (size_t i = 0; i < format_count; i++)
        if (g_str_has_suffix(lower, formats[i].extension) &&
            (!best || strlen(formats[i].extension) > strlen(best->extension)))
            best = &formats[i];
    return best;
}

int format_write(const struct format *format, const struct profile *profile,
                 const struct selection *selection, FILE *out, struct error *error)
{
    if (profile->info.is_diff && !format->shows_diffs) {
        g_autofree char *names = list_names(true);
        return error_set(error, -EINVAL, "format: %s cannot show a diff; use one of %s",
                         format->name, names);
    }
    g_autoptr(Profile) filtered = NULL;
    if (!format->filters_itself)
        profile = filtered = profile_filter(profile, selection, format->keep, error);
    if (!profile)
        return -EINVAL;
    if (format->path_frame_bytes && filter_check_paths(profile, error))
        return -E2BIG;
    int result = format->write(profile, selection, out, error);
    if (result == 0 && (fflush(out) != 0 || ferror(out)))
        return error_set(error, -EIO, "cannot write the output: %s", g_strerror(errno));
    return result;
}

const char *format_title(const struct profile *profile, const struct selection *selection)
{
    if (selection->title)
        return selection->title;
    if (profile->info.is_diff)
        return "Differential flame graph";
    return profile->info.kind == KIND_COUNT ? "Flame graph"
                                            : sample_kinds[profile->info.kind].title;
}

GArray *format_samples(const struct profile *profile)
{
    if (profile->samples->len > 0)
        return g_array_ref(profile->samples);

    g_autoptr(Tree) tree = tree_new(profile, 0);
    GArray *samples = g_array_new(false, false, sizeof(struct timed_sample));
    for (uint32_t i = 0; i < tree->length; i++) {
        struct timed_sample sample = {.stack = tree->order[i]};
        sample.weight = profile_stack(profile, sample.stack)->self.weight;
        if (sample.weight > 0)
            g_array_append_val(samples, sample);
    }
    return samples;
}

int format_to_bytes(const struct format *format, const struct profile *profile,
                    const struct selection *selection, GBytes **out, struct error *error)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&bytes, &size);

    if (!memory)
        return error_set(error, -ENOMEM, "out of memory");
    int result = format_write(format, profile, selection, memory, error);

    if (fclose(memory) != 0 && result == 0)
        result = error_set(error, -ENOMEM, "out of memory");
    *out = g_bytes_new_take(bytes, size);
    return result;
}
