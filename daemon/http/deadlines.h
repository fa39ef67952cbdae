/* Hangs up on clients that take too long. libmicrohttpd's own timeout measures silence only, so a
 * client that sends or reads a byte now and then would keep its connection for good. */
#pragma once

#include <stdint.h>

struct deadlines;

/* Starts the thread that enforces the deadlines; deadlines_free() ends it. */
struct deadlines *deadlines_new(void);
void deadlines_free(struct deadlines *deadlines);

/* Shuts the socket down `allowed_ns` from now, unless it is set again or forgotten before. */
void deadlines_set(struct deadlines *deadlines, int socket, int64_t allowed_ns);

/* Call it before the socket is closed, since its number will be used again. */
void deadlines_forget(struct deadlines *deadlines, int socket);
