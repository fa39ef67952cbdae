/* Keeps one copy for as long as processes have the same bytes, so that it is parsed once. */
#include "unwind/compat_vdso.h"

#include <errno.h>
#include <unistd.h>

#include "process/memory.h"
#include "symbols/protocol.h"

enum {
    MAX_VDSO_BYTES = 64 * 1024
};

static GBytes *read_copy(const struct image *image, const struct mapping *mapping)
{
    const size_t size_bytes = MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
    struct process_memory *memory;

    if (image->ended_ns || process_memory_open(image->pid, &memory) < 0)
        return NULL;

    g_autofree void *bytes = g_malloc(size_bytes);
    const int result = process_memory_read(memory, mapping->start, bytes, size_bytes);

    process_memory_close(memory);
    return result < 0 ? NULL : g_bytes_new_take(g_steal_pointer(&bytes), size_bytes);
}

int compat_vdso_file(struct compat_vdso *vdso, const struct image *image,
                     const struct mapping *mapping)
{
    g_autoptr(GBytes) bytes = read_copy(image, mapping);

    if (bytes && !(vdso->bytes && g_bytes_equal(bytes, vdso->bytes))) {
        compat_vdso_clear(vdso);
        vdso->fd = sealed_memory_new(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
        vdso->bytes = vdso->fd < 0 ? NULL : g_steal_pointer(&bytes);
    }
    return vdso->bytes ? vdso->fd : -ESRCH;
}

void compat_vdso_clear(struct compat_vdso *vdso)
{
    if (vdso->bytes)
        close(vdso->fd);
    g_clear_pointer(&vdso->bytes, g_bytes_unref);
}
