/* The unprivileged user that the server and the symbol workers become. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct account {
    uid_t uid;
    gid_t gid;
};

/* Looks `name` up or, if that is NULL, takes "pilotlight" or else "nobody", who needs no entry
 * in /etc/passwd. A process that is not root cannot change its user, and gets its own. */
int account_find(const char *name, struct account *account, struct error *error);

/* Becomes that user for good, with no capability and no way to gain one. Call it before starting
 * any thread. It clears the parent-death signal. */
int account_become(const struct account *account, struct error *error);
