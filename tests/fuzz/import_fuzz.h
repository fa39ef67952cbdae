/* The body of each parser's fuzz target: whatever imports must also be written in every format,
 * and keep its total as folded text. */
#pragma once

#include "base/cleanup.h"
#include "format/format.h"
#include "format/import/import.h"

#include <math.h>
#include <stdlib.h>

static inline int fuzz_read(const void *data, size_t size, const char *type,
                            struct imported *imported)
{
    g_autoptr(FILE) in = fmemopen((void *)data, size, "r");
    struct error error;

    return import_file(in, &(struct import_options){.type = type, .keep_times = true}, imported,
                       &error);
}

static inline void fuzz_write(const struct profile *profile, const struct format *format)
{
    g_autoptr(Selection) selection = selection_new(0);
    g_auto(Imported) again = {0};
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    struct error error;

    selection->width = 200;
    format_write(format, profile, selection, out, &error);
    fclose(out);
    if (format == format_find("folded", NULL)) {
        double total = profile_total(profile).weight;
        g_assert(fuzz_read(bytes, size, profile->info.is_diff ? "folded-diff" : "folded", &again) ==
                     0 ||
                 total > 1e18);
        g_assert(total > 1e18 ||
                 fabs(profile_total(again.profile).weight - total) <= 1e-9 * (1 + total));
    }
    free(bytes);
}

/* A NULL type tests recognition as well. The size picks the second format, which keeps runs fast.
 */
static inline int fuzz_import(const uint8_t *data, size_t size, const char *type)
{
    g_auto(Imported) imported = {0};

    if (fuzz_read(data, size, type, &imported) == 0) {
        fuzz_write(imported.profile, format_find("folded", NULL));
        fuzz_write(imported.profile, &formats[size % format_count]);
    }
    return 0;
}
