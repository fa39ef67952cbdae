/* Asks dpkg which package has a file. Without dpkg the advice is general. */
#include "view/findings/packages.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* dpkg-query takes a pattern. */
static char *literal_pattern(const char *path)
{
    GString *pattern = g_string_new("");
    for (; *path; path++)
        g_string_append_printf(pattern, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
    return g_string_free(pattern, false);
}

static char *find_owner(const char *module)
{
    g_autofree char *pattern = literal_pattern(module);
    /* With /usr merged, a process maps /usr/lib/x where the package lists /lib/x. */
    char *unmerged = g_str_has_prefix(pattern, "/usr/") ? pattern + strlen("/usr") : NULL;
    char *command[] = {"/usr/bin/dpkg-query", "--search", "--", pattern, unmerged, NULL};
    g_autofree char *output = NULL;
    if (!g_spawn_sync(NULL, command, (char *[]){NULL}, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                      &output, NULL, NULL, NULL))
        return NULL;

    g_autoptr(GRegex) owner =
        g_regex_new("^([a-z0-9.+-]+)[:,]", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(owner, output, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Most are NAME-dbgsym, from the debug archive; these keep an older name in the main one. */
static char *debug_package(const char *package)
{
    static const char *const renamed[][2] = {
        {"^libc6$", "libc6-dbg"},
        {"^(?:lib)?(python3\\.\\d+).*", "\\1-dbg"},
        {"^(openjdk-\\d+)-.*", "\\1-dbg"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++) {
        g_autoptr(GRegex) pattern = g_regex_new(renamed[i][0], 0, 0, NULL);
        if (g_regex_match(pattern, package, 0, NULL))
            return g_regex_replace(pattern, package, -1, 0, renamed[i][1], 0, NULL);
    }
    return g_strconcat(package, "-dbgsym", NULL);
}

char *packages_symbol_advice(const char *module)
{
    if (*module != '/')
        return g_strdup("Have its runtime write a perf map, as Node.js does with "
                        "--perf-basic-prof.");
    g_autofree char *owner = find_owner(module);
    g_autofree char *package = owner ? debug_package(owner) : NULL;
    return g_strdup_printf("Install %s%s, then run `pilotlight resymbolize`.",
                           package ? "the package " : "its debug file under /usr/lib/debug",
                           package ? package : "");
}
