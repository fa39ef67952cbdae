/* How `url`, `query` and `top` find a running daemon: it leaves a small file beside its store and,
 * unless it listens on a port picked at random, one in /run. Neither holds a secret. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/error.h"

struct address {
    char *url;        /* without a final slash */
    char *token_path; /* absolute; empty under --no-auth */
};

/* Finds the daemon that writes `db_path` or, if that is NULL, the host's daemon. */
int address_find(const char *db_path, struct address *address, struct error *error);

void address_publish(const struct address *address, const char *db_path, bool host_wide);
void address_withdraw(const struct address *address, const char *db_path);

void address_clear(struct address *address);

typedef struct address Address;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Address, address_clear)
