/* Opens the vDSO as a symbol_file. It has no file, so we copy our own process's into a memfd. */
#include <elf.h>
#include <sys/auxv.h>

#include "base/cleanup.h"
#include "symbols/protocol.h"
#include "symbols/symbolizer.h"

struct symbol_file *symbol_file_open_vdso(struct symbolizer *symbolizer)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    /* The section headers come last. */
    AUTO_FD fd = sealed_memory_new(
        header, header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0);

    return symbol_file_open(symbolizer, &(struct file_source){fd, -1, "[vdso]"});
}
