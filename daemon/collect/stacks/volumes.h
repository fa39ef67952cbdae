/* Closes files on volumes soon after the last process that mapped them has ended, since an open
 * file makes umount fail. Files on the root file system stay open a few seconds longer, which
 * spares a build from having its compiler parsed again and again. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "unwind/modules.h"

/* `spaces` has struct address_space for values. Every sample from before `drained_ns` has been
 * submitted. Returns whether an ended process still holds files, so that another call is due soon.
 */
bool volumes_release_ended(GHashTable *spaces, struct modules *modules, uint64_t drained_ns);

/* For a pause, in which no exit is seen. No stack may be waiting. */
void volumes_release_all(GHashTable *spaces, struct modules *modules);
