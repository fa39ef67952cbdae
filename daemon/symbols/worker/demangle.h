/* Turns a mangled symbol into the name in the source. */
#pragma once

/* Demangles C++ (without parameters) and Rust (without the hash), and drops symbol versions and
 * the suffixes of a compiler's clones, such as .cold and .isra.0. The result is for g_free(). */
char *demangle(const char *symbol);
