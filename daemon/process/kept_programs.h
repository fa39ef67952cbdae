/* Keeps programs open from their exec until their last samples have been read, in case they are
 * deleted in between. Around each drain, call kept_programs_mark() and then kept_programs_sweep().
 */
#pragma once

#include "process/image.h"

struct kept_programs;

struct kept_programs *kept_programs_new(void);
void kept_programs_free(struct kept_programs *kept);

/* Opens the program that `pid` runs. This alone may be called from another thread. */
void kept_programs_add(struct kept_programs *kept, pid_t pid, uint64_t device, uint64_t inode);

/* As image_open_file(). */
int kept_programs_open(struct kept_programs *kept, const struct image *image,
                       const struct mapping *mapping);

/* Marks those whose process has ended, or all of them. A sweep closes what is marked. */
void kept_programs_mark(struct kept_programs *kept, bool all);
void kept_programs_sweep(struct kept_programs *kept);
