/* Says how to get the names of a file that has none. */
#pragma once

/* One sentence, for g_free(). It names the debug package if dpkg knows the file. */
char *packages_symbol_advice(const char *module);
