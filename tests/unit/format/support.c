/* See support.h. */
#include "support.h"

#include "base/cleanup.h"
#include "format/format.h"

#include <stdlib.h>
#include <string.h>

struct selection *selection_of(const char *query)
{
    g_auto(GStrv) pairs = g_strsplit(query, "&", -1);
    struct selection *selection = selection_new(0);
    struct error error;

    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        if (selection_set(selection, parts[0], parts[1], &error))
            fail_msg("%s", error.message);
    }
    return selection;
}

int import_bytes(const void *bytes, size_t size, const struct import_options *options,
                 struct imported *imported, struct error *error)
{
    g_autoptr(FILE) file = fmemopen((void *)bytes, size, "r");

    return import_file(file, options, imported, error);
}

struct profile *profile_of(const char *text)
{
    g_auto(Imported) imported = {0};
    struct error error;

    if (import_bytes(text, strlen(text), &(struct import_options){.keep_times = true}, &imported,
                     &error))
        fail_msg("%s", error.message);
    return g_steal_pointer(&imported.profile);
}

GString *written(const struct profile *profile, const char *query)
{
    g_autoptr(Selection) selection = selection_of(query);
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    struct error error;

    if (format_write(format_find(selection->format, NULL), profile, selection, out, &error))
        fail_msg("%s", error.message);
    fclose(out);
    GString *text = g_string_new_len(bytes, (gssize)size);
    free(bytes);
    return text;
}

void assert_converts(const char *input, const char *query, const char *expected)
{
    g_autoptr(Profile) profile = profile_of(input);
    g_autoptr(GString) output = written(profile, query);

    assert_string_equal(output->str, expected);
}

void assert_refused(const char *input, const char *words_of_the_error)
{
    g_auto(Imported) imported = {0};
    struct error error;

    assert_true(import_bytes(input, strlen(input), &(struct import_options){0}, &imported, &error) <
                0);
    assert_contains(error.message, words_of_the_error);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in: %.2000s", part, text);
}
