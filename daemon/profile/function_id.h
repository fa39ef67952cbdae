/* Which frames of one profile are the same function. Lines, tiers, and inlined and called copies
 * are one function, and so are overloads. Two functions of one name in two scripts, binaries or C
 * files are not. align.h carries this across two builds. */
#pragma once

#include "profile/profile.h"

#include <inttypes.h>

#define FUNCTION_ID_FORMAT "%016" PRIx64

/* Returns the id of each frame's function, by frame id, for g_free(). It is 0 for a process, a
 * thread or a label. */
uint64_t *function_ids_new(const GPtrArray *frames);

/* Whether a frame, seen alone, can have the id that `text` spells. */
bool function_id_fits(const struct frame *frame, const char *text);

/* Imported text may keep a script, a line and a tier in a frame's name. This returns a copy, for
 * g_free(), that has them in their fields; or NULL if the frame needs no such change. */
struct frame *function_parse(const struct frame *frame);

/* Whether the file is compiled by itself, as `a.c` is and a header is not. */
bool function_file_is_unit(const char *file);

/* The last part of a path. */
const char *path_name(const char *path);
