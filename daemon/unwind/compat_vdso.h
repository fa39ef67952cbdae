/* The vDSO of 32-bit programs. The collector has none of its own, so it is copied from them. */
#pragma once

#include "process/image.h"

struct compat_vdso {
    GBytes *bytes; /* NULL until one has been read */
    int fd;
};

/* Returns a borrowed descriptor of an ELF file, or a negative errno. A process that has ended gets
 * the copy that was last read. */
int compat_vdso_file(struct compat_vdso *vdso, const struct image *image,
                     const struct mapping *mapping);
void compat_vdso_clear(struct compat_vdso *vdso);
