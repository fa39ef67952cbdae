/* The names that --disable takes. */
#include "collect/common/options.h"

#include <glib.h>

const char *const collector_part_names[PART_COUNT] = {"offcpu", "wakers", "alloc", "faults",
                                                      "jvm",    "node",   "python"};

static int refuse(const char *name, struct error *error)
{
    g_autoptr(GString) choices = g_string_new(collector_part_names[0]);

    for (size_t part = 1; part < PART_COUNT; part++)
        g_string_append_printf(choices, part + 1 < PART_COUNT ? ", %s" : " and %s",
                               collector_part_names[part]);
    return error_set(error, -EINVAL, "\"%s\" cannot be disabled; choose from %s", name,
                     choices->str);
}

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
            return refuse(*name, error);
    }
    return 0;
}
