/* Reads the CPUs' directories in sysfs. */
#include "collect/kernel/topology.h"

#include <glob.h>

#define MAX_CPU 65535

static bool parse_cpu(const char *text, guint64 *cpu)
{
    return g_ascii_string_to_unsigned(text, 10, 0, MAX_CPU, cpu, NULL);
}

/* The list reads like "0,2-3". */
GArray *topology_online(const char *root)
{
    g_autofree char *path = g_build_filename(root, "online", NULL);
    g_autoptr(GArray) cpus = g_array_new(false, false, sizeof(uint32_t));
    g_autofree char *text = NULL;
    g_auto(GStrv) ranges = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    ranges = g_strsplit(g_strstrip(text), ",", -1);
    for (char **range = ranges; *range; range++) {
        g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
        guint64 first;
        guint64 last;

        if (!ends[0] || !parse_cpu(ends[0], &first) || !parse_cpu(ends[1] ?: ends[0], &last))
            return NULL;
        for (uint32_t cpu = first; cpu <= last; cpu++)
            g_array_append_val(cpus, cpu);
    }
    return cpus->len ? g_steal_pointer(&cpus) : NULL;
}

static uint32_t read_id(const char *root, uint32_t cpu, const char *name, uint32_t guess)
{
    g_autofree char *path = g_strdup_printf("%s/cpu%u/topology/%s", root, cpu, name);
    g_autofree char *text = NULL;
    guint64 id;

    if (g_file_get_contents(path, &text, NULL, NULL) &&
        g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, UINT32_MAX, &id, NULL))
        return id;
    return guess;
}

static uint32_t read_node(const char *root, uint32_t cpu)
{
    g_autofree char *pattern = g_strdup_printf("%s/cpu%u/node[0-9]*", root, cpu);
    glob_t links;
    uint32_t node = 0;

    if (glob(pattern, 0, NULL, &links) == 0)
        node = g_ascii_strtoull(strrchr(links.gl_pathv[0], '/') + strlen("/node"), NULL, 10);
    globfree(&links);
    return node;
}

struct store_cpu topology_locate(const char *root, uint32_t cpu)
{
    return (struct store_cpu){
        .cpu = cpu,
        .core = read_id(root, cpu, "core_id", cpu),
        .package = read_id(root, cpu, "physical_package_id", 0),
        .node = read_node(root, cpu),
    };
}
