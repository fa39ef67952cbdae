/* libmicrohttpd hangs up without an answer when a request leaves it no memory for even a refusal.
 * This sends one in its place, on a connection without TLS. */
#pragma once

#include <stdint.h>

/* Changes whenever something is written to the socket. */
uint64_t last_word_mark(int socket);

/* Refuses the request as too large, unless something was written since `mark`. */
void last_word_send(int socket, uint64_t mark);
