/* Names stored frames that had no symbol. Safe beside a running daemon, which goes on using the
 * same frames and so shows the new names too. Needs write access to the store. */
#pragma once

#include <glib.h>

#include "base/error.h"
#include "profile/frame.h"

/* Returns the native frames with FRAME_UNNAMED, ordered by build ID and module, as an array of
 * `struct frame *` that frees them. Their `identity` is the stored one. */
int store_list_unnamed(const char *path, GPtrArray **frames, struct error *error);

struct store_renaming {
    uint64_t identity; /* from store_list_unnamed() */
    const struct frame *named;
};

/* Replaces frames in all of history. Queries merge them with equal frames. */
int store_rename_frames(const char *path, const struct store_renaming *renamings, size_t count,
                        struct error *error);
