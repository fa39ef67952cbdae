/* The names that --disable takes. */
#include <glib.h>

#include "collect/collector.h"

const char *const collector_part_names[PART_COUNT] = {"offcpu", "wakers", "alloc", "faults",
                                                      "jvm",    "node",   "python"};

int collector_parse_disabled(const char *list, unsigned *disabled, struct error *error)
{
    g_auto(GStrv) names = g_strsplit_set(list, ", \t", -1);

    for (char **name = names; *name; name++) {
        size_t part = 0;

        while (part < PART_COUNT && g_ascii_strcasecmp(*name, collector_part_names[part]) != 0)
            part++;
        if (part < PART_COUNT)
            *disabled |= 1U << part;
        else if (**name)
            return error_set(
                error, -EINVAL,
                "\"%s\" cannot be disabled; choose from offcpu, wakers, alloc, faults, "
                "jvm, node and python",
                *name);
    }
    return 0;
}
