/* Parses and prints sources. */
#include "collect/alloc/source.h"

#include <glib.h>
#include <stdbool.h>

#include "runtime/runtimes.h"

enum {
    USDT_MAX_ARGUMENTS = 12
};

static const char *const kind_names[] = {
    [ALLOC_SOURCE_AUTO] = "auto", [ALLOC_SOURCE_MALLOC] = "malloc", [ALLOC_SOURCE_USDT] = "usdt",
    [ALLOC_SOURCE_LIVE] = "live", [ALLOC_SOURCE_BLOCKS] = "blocks",
};

struct alloc_source alloc_source_of_runtime(const struct runtime *runtime)
{
    struct alloc_source source = {ALLOC_SOURCE_RUNTIME, runtime,
                                  .size_argument = runtime->allocations->size_argument};

    g_strlcpy(source.provider, runtime->allocations->provider, sizeof(source.provider));
    g_strlcpy(source.name, runtime->allocations->probe, sizeof(source.name));
    return source;
}

const struct runtime *alloc_source_runtime_at(size_t index)
{
    const struct runtime *runtime;

    for (size_t i = 0; (runtime = runtime_at(i)); i++) {
        if (runtime->allocations && index-- == 0)
            break;
    }
    return runtime;
}

static int parse_usdt(char **parts, struct alloc_source *out, struct error *error)
{
    const char *index = g_ascii_strncasecmp(parts[3], "arg", 3) ? parts[3] : parts[3] + 3;
    guint64 argument;

    if (!parts[1][0] || !parts[2][0] ||
        g_strlcpy(out->provider, parts[1], sizeof(out->provider)) >= sizeof(out->provider) ||
        g_strlcpy(out->name, parts[2], sizeof(out->name)) >= sizeof(out->name))
        return error_set(error, -EINVAL,
                         "a probe's provider has 1 to %zu bytes, and its name 1 to %zu",
                         sizeof(out->provider) - 1, sizeof(out->name) - 1);
    if (!g_ascii_string_to_unsigned(index, 10, 0, USDT_MAX_ARGUMENTS - 1, &argument, NULL))
        return error_set(error, -EINVAL,
                         "\"%.32s\" is no argument's number: they count from 0 to %d", parts[3],
                         USDT_MAX_ARGUMENTS - 1);
    out->size_argument = argument;
    return 0;
}

int alloc_source_parse(const char *text, struct alloc_source *out, struct error *error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 5);
    g_autoptr(GString) names = g_string_new(NULL);
    const struct runtime *runtime;

    for (char **part = parts; *part; part++)
        g_strstrip(*part);
    for (size_t kind = 0; parts[0] && kind < G_N_ELEMENTS(kind_names); kind++) {
        bool is_usdt = kind == ALLOC_SOURCE_USDT;

        if (kind_names[kind] && !g_ascii_strcasecmp(parts[0], kind_names[kind]) &&
            g_strv_length(parts) == (is_usdt ? 4 : 1)) {
            *out = (struct alloc_source){.kind = kind};
            if (kind == ALLOC_SOURCE_BLOCKS)
                g_strlcpy(out->provider, BLOCKS_PROVIDER, sizeof(out->provider));
            return is_usdt ? parse_usdt(parts, out, error) : 0;
        }
    }
    for (size_t i = 0; (runtime = alloc_source_runtime_at(i)); i++) {
        if (g_strv_length(parts) == 1 && !g_ascii_strcasecmp(parts[0], runtime->name)) {
            *out = alloc_source_of_runtime(runtime);
            return 0;
        }
        g_string_append_printf(names, "%s, ", runtime->name);
    }
    return error_set(
        error, -EINVAL,
        "\"%.64s\" is no source; use auto, %smalloc, live, blocks or usdt:PROVIDER:NAME:SIZE_ARG",
        text, names->str);
}

char *alloc_source_format(const struct alloc_source *source)
{
    if (source->kind != ALLOC_SOURCE_USDT)
        return g_strdup(source->runtime ? source->runtime->name : kind_names[source->kind]);

    g_autofree char *text =
        g_strdup_printf("usdt:%s:%s:%u", source->provider, source->name, source->size_argument);

    return g_utf8_make_valid(text, -1);
}
