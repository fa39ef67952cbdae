/* What the collector hands to the server's process, as numbered descriptors. The store goes as
 * descriptors too, so that the server needs no access to the directories above it. */
#pragma once

enum server_fd {
    SERVER_FD_LISTEN = 3,
    SERVER_FD_CONTROL,
    SERVER_FD_DB,
    SERVER_FD_WAL,
    SERVER_FD_SHM,
    SERVER_FD_STATE,  /* a directory that the server may write */
    SERVER_FD_CONFIG, /* a copy of the config file, as the collector read it */
    SERVER_FD_END,
};

#define SERVER_COMMAND "daemon-server"
#define SERVER_DB_PATH "/proc/self/fd/5"
#define SERVER_WAL_PATH "/proc/self/fd/6"
#define SERVER_SHM_PATH "/proc/self/fd/7"
#define SERVER_STATE_PATH "/proc/self/fd/8"
#define SERVER_CONFIG_PATH "/proc/self/fd/9"

/* Makes SQLite, in this process, find the store and its two side files at SERVER_DB_PATH. */
void server_fds_teach_sqlite(void);
