/* Says how to get the names of a file that has none. */
#pragma once

#define DPKG_LISTS "/var/lib/dpkg/info"

/* One sentence, for g_free(). It names the debug package if one of dpkg's file lists in
 * `lists_directory` has `module`. */
char *packages_symbol_advice(const char *lists_directory, const char *module);
