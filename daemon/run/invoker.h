/* The user behind sudo, as whom the command runs and who owns the results. Without sudo that is
 * whoever we are, and these functions change nothing. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

struct invoker {
    uid_t uid;
    gid_t gid;
    bool is_other; /* than the user that we are */
};

struct invoker invoker_find(void);

/* Becomes the user for good, with their groups, name and home. */
int invoker_become(const struct invoker *invoker, struct error *error);

/* Makes a directory and its parents with the user's own rights, and checks that they can write in
 * it. Call it before there are threads. */
int invoker_make_directory(const struct invoker *invoker, const char *path, struct error *error);

/* Hands over a directory that nobody else could reach so far, and the files in it. */
int invoker_give_directory(const struct invoker *invoker, const char *path, struct error *error);
