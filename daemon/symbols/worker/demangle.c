/* Demangling, through the entry points of libiberty that carry its linking exception. */
#include "symbols/worker/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <string.h>

/* The demangler's stack use grows with the name. Its own limit rejects some real template names, so
 * we turn that off and leave longer names mangled. */
enum {
    MAX_MANGLED_BYTES = 16 * 1024
};

static const char *const clone_suffixes[] = {
    ".cold", ".constprop", ".isra", ".llvm", ".localalias", ".lto_priv", ".part", ".specialized",
};

static void cut_clone_suffix(char *name)
{
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; dot > name && i < G_N_ELEMENTS(clone_suffixes); i++) {
            const size_t length = strlen(clone_suffixes[i]);

            if (strncmp(dot, clone_suffixes[i], length) == 0 &&
                (dot[length] == '\0' || (dot[length] == '.' && g_ascii_isdigit(dot[length + 1])) ||
                 g_str_has_prefix(dot + length, ".cold"))) {
                *dot = '\0';
                return;
            }
        }
    }
}

char *demangle(const char *symbol)
{
    g_autofree char *name = g_strndup(symbol, strcspn(symbol, "@"));
    char *plain = NULL;

    cut_clone_suffix(name);
    if (strlen(name) > MAX_MANGLED_BYTES)
        return g_steal_pointer(&name);
    /* Rust goes first: its older scheme is also valid C++, with escapes and a hash left in. */
    if (g_str_has_prefix(name, "_R") || g_str_has_prefix(name, "_ZN"))
        plain = rust_demangle(name, DMGL_NO_OPTS);
    if (!plain && g_str_has_prefix(name, "_Z"))
        plain = cplus_demangle_v3(name, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    return plain ? plain : g_steal_pointer(&name);
}
