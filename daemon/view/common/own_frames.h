/* The innermost frame of the program's own code in each stored stack. It lives while one answer is
 * read. A failure is left in the reader. */
#pragma once

#include "store/read/reader.h"

struct own_frames;

struct own_frames *own_frames_new(struct store_reader *reader);
void own_frames_free(struct own_frames *frames);
typedef struct own_frames OwnFrames;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OwnFrames, own_frames_free)

/* The frame is the reader's. NULL if the stack has no own code. */
const struct frame *own_frames_find(struct own_frames *frames, uint64_t stack);

/* These two return NULL for NULL, and else text for g_free(): the name as `functions` has it, and
 * "save_order (shop.c:41)" with as much of the place as is known. */
char *frame_function(const struct frame *frame);
char *frame_place(const struct frame *frame);
