/* Opens the files that a process has mapped, even once they are deleted or the process has gone. */
#pragma once

#include "process/image.h"

/* All return a descriptor or a negative errno. This one is an O_PATH, of a running process. */
int image_open_root(const struct image *image);

/* Where the file's debug files are looked for: the process's root or, once the process has gone,
 * another that has that very file. */
int image_open_root_of_file(const struct image *image, const struct mapping *mapping);

/* Opens the very file that was mapped, for reading: never another that has taken its path. */
int image_open_file(const struct image *image, const struct mapping *mapping);

/* Opens the file behind the O_PATH descriptor `handle`, if that is the one that was mapped. */
int mapped_file_reopen(const struct mapped_file *file, int handle);
