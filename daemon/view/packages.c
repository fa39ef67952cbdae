/* Finds a file's package as `dpkg -S` does, since the server may not run programs. */
#include "view/packages.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static bool list_has(const char *directory, const char *name, const char *line)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *text = NULL;
    /* With /usr merged, a process maps /usr/lib/x where the package lists /lib/x. */
    g_autofree char *unmerged =
        g_str_has_prefix(line, "\n/usr/") ? g_strconcat("\n", line + strlen("\n/usr"), NULL) : NULL;
    return g_file_get_contents(path, &text, NULL, NULL) &&
           (strstr(text, line) || (unmerged && strstr(text, unmerged)));
}

static char *find_owner(const char *directory, const char *module)
{
    g_autoptr(GDir) lists = g_dir_open(directory, 0, NULL);
    g_autofree char *line = g_strconcat("\n", module, "\n", NULL);
    for (const char *name; lists && (name = g_dir_read_name(lists));) {
        if (g_str_has_suffix(name, ".list") && list_has(directory, name, line))
            return g_strndup(name, MIN(strcspn(name, ":"), strlen(name) - strlen(".list")));
    }
    return NULL;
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

char *packages_symbol_advice(const char *lists_directory, const char *module)
{
    if (*module != '/')
        return g_strdup("Have its runtime write a perf map, as Node.js does with "
                        "--perf-basic-prof.");
    g_autofree char *owner = find_owner(lists_directory, module);
    g_autofree char *package = owner ? debug_package(owner) : NULL;
    return g_strdup_printf("Install %s%s, then run `pilotlight resymbolize`.",
                           package ? "the package " : "its debug file under /usr/lib/debug",
                           package ? package : "");
}
