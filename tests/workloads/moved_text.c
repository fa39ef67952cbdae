/* `moved_text LIBRARY` moves the code of that library, or its own if it is "", to anonymous
 * memory at the same address, as programs do to get huge pages. It then spins in that code. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spinner.h"

static KEPT_APART void leaf(void)
{
    spinner_burn(0);
}

static int move_code(struct dl_phdr_info *file, size_t size, void *name)
{
    const size_t page_bytes = (size_t)getpagesize();

    for (size_t i = 0; strcmp(file->dlpi_name, name) == 0 && i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        const size_t skipped = segment->p_vaddr % page_bytes;
        const size_t size_bytes = segment->p_memsz + skipped;
        char *start = (char *)(file->dlpi_addr + segment->p_vaddr - skipped);

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;

        char *copy = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        /* This code may be what is moved, so it is replaced in one step. */
        memcpy(copy, start, size_bytes);
        mremap(copy, size_bytes, size_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start);
        return mprotect(start, size_bytes, PROT_READ | PROT_EXEC) == 0;
    }
    return 0;
}

int main(int argc, char **argv)
{
    void *library = argv[1][0] ? dlopen(argv[1], RTLD_NOW) : NULL;

    if (!dl_iterate_phdr(move_code, argv[1]) || puts("ready") < 0 || fflush(stdout) != 0)
        return 1;
    while (library)
        ((void (*)(long))dlsym(library, "plugin_run"))(100);
    leaf();
}
