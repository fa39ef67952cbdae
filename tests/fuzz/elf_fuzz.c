/* Damages a small real library, and parses it as a worker does. An input is a list of changes. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "symbols/worker/binary.h"
#include "symbols/worker/rows.h"

enum {
    CODE_START = 0x1000,
    CODE_BYTES = 0x1000,
    STEP_BYTES = 16
};

static const char build[] =
    "sh -c 'f=$(mktemp); echo \"int puts(const char *); static int in(int x) { return puts(0) + x; "
    "}"
    " int out(int x) { return in(x) * 3; }\" | clang -x c -O2 -g -shared -fPIC -nostdlib"
    " -fuse-ld=lld -Wl,--build-id -o $f - && base64 $f; rm $f'";

static const guchar *library(gsize *size)
{
    static guchar *bytes;
    static gsize size_bytes;
    g_autofree char *text = NULL;

    if (!bytes && g_spawn_command_line_sync(build, &text, NULL, NULL, NULL))
        bytes = g_base64_decode(text, &size_bytes);
    g_assert(size_bytes > 0);
    *size = size_bytes;
    return bytes;
}

static void read_names(int fd)
{
    struct question questions[CODE_BYTES / STEP_BYTES];
    g_autoptr(GByteArray) reply = g_byte_array_new();
    struct binary *binary = binary_new();

    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++)
        questions[i] = (struct question){CODE_START + i * STEP_BYTES};
    binary_name(binary, (int[]){fd, -1, -1}, true, questions, G_N_ELEMENTS(questions), reply);
    binary_free(binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gsize size_bytes;
    const guchar *original = library(&size_bytes);
    g_autofree guchar *damaged = g_memdup2(original, size_bytes);

    for (struct cursor changes = cursor_over(data, size); cursor_remaining(&changes) >= 3;) {
        const size_t offset = cursor_u16(&changes) % size_bytes;

        damaged[offset] = cursor_u8(&changes);
    }

    AUTO_FD fd = sealed_memory_new(damaged, size_bytes);
    g_autoptr(Elf) elf = elf_file_open(fd);
    g_autoptr(GArray) rows = rows_build(elf, NULL);
    struct file_description description = {0};

    for (guint i = 1; i < rows->len; i++)
        g_assert(g_array_index(rows, struct unwind_row, i - 1).address <
                 g_array_index(rows, struct unwind_row, i).address);
    if (elf) {
        elf_file_describe(elf, &description);
        read_names(fd);
    }
    return 0;
}
