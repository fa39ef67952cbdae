/* The copy of the preload library that `run --kind inuse` gives to its command. */
#pragma once

#include "base/error.h"

/* Writes it to a new directory that any user can read. `*path` is for preload_remove(). */
int preload_write(char **path, struct error *error);

/* Frees `path`, which may be NULL. Processes that have the library keep it. */
void preload_remove(char *path);

/* The setting of LD_PRELOAD that puts it before whatever is there, for g_free(). */
char *preload_setting(const char *path);
