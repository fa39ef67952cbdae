/* Parses --disable, which takes the collector's own parts and the names of runtimes. */
#include "collect/common/options.h"

#include <glib.h>

/* Indexed by the number of the bit. */
static const char *const own_parts[PART_RUNTIMES_SHIFT] = {
    "offcpu", "wakers", "alloc", "faults", "tasks", "labels", "objects", "containers",
};

unsigned collector_part_bit(const char *name)
{
    const struct runtime *runtime;

    for (size_t i = 0; i < G_N_ELEMENTS(own_parts); i++) {
        if (g_ascii_strcasecmp(name, own_parts[i]) == 0)
            return 1U << i;
    }
    for (size_t i = 0; (runtime = runtime_at(i)); i++) {
        if (g_ascii_strcasecmp(name, runtime->name) == 0)
            return 1U << (PART_RUNTIMES_SHIFT + runtime->id);
    }
    return 0;
}

static int refuse(const char *name, struct error *error)
{
    const char *names = COLLECTOR_PART_NAMES;
    const char *last = strrchr(names, ',');

    return error_set(error, -EINVAL, "\"%s\" cannot be disabled; choose from %.*s and%s", name,
                     (int)(last - names), names, last + 1);
}

int collector_parse_disabled(const char *list, unsigned *disabled, struct error *error)
{
    g_auto(GStrv) names = g_strsplit_set(list, ", \t", -1);

    for (char **name = names; *name; name++) {
        if (**name && !collector_part_bit(*name))
            return refuse(*name, error);
        *disabled |= collector_part_bit(*name);
    }
    return 0;
}
