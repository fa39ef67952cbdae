/* The symbol worker's main loop. */
#pragma once

/* Answers the requests of symbols/protocol.h until the client closes the socket. */
int worker_serve(int socket_fd);
