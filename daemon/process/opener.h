/* Runs image_open_file() on other threads, for files whose server may never answer. */
#pragma once

#include "process/image.h"

struct opener;
struct opening;

struct opener *opener_new(void);

/* Does not wait for threads that hang. */
void opener_free(struct opener *opener);

/* Returns NULL if too many files are waiting already. */
struct opening *opener_start(struct opener *opener, const struct image *image,
                             const struct mapping *mapping);

/* Returns false until it is over. The descriptors, or negative errnos, last as long as `opening`.
 */
bool opening_result(const struct opening *opening, int *fd, int *root_fd);

/* May be called before the opening is over. */
void opening_release(struct opening *opening);
