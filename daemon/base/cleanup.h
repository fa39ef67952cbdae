/* Scope-bound ownership of descriptors and streams; GLib's g_autoptr covers the rest. */
#pragma once

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

static inline void fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* `AUTO_FD fd = open(…);`. Hand it over with g_steal_fd(). */
#define AUTO_FD __attribute__((cleanup(fd_close))) int

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
