/* Damages a real package of split DWARF, and names its library's code. An input is a list of
 * changes. */
#include "base/cleanup.h"
#include "base/cursor.h"
#include "symbols/worker/binary.h"

enum {
    CODE_START = 0x1000,
    CODE_BYTES = 0x800,
    STEP_BYTES = 8,
    LIBRARY = 0,
    PACKAGE = 1,
};

static const char build[] =
    "sh -c 'd=$(mktemp -d); cd $d; echo \"int puts(const char *); static int in(int x) { while "
    "(puts(0)) x += puts(0); return x; } int out(int x) { return x ? in(x) * 3 : in(2); }\" > a.c;"
    " clang -O2 -gdwarf-%d -gsplit-dwarf -fPIC -c a.c; clang -shared -nostdlib -fuse-ld=lld a.o -o "
    "a;"
    " llvm-dwp a.dwo -o a.dwp; base64 -w0 a; echo; base64 -w0 a.dwp; rm -r $d'";

static GBytes *sample(int version, int part)
{
    static GBytes *parts[2][2];
    g_autofree char *command = g_strdup_printf(build, version);
    g_autofree char *text = NULL;

    if (!parts[version % 2][part] && g_spawn_command_line_sync(command, &text, NULL, NULL, NULL)) {
        g_auto(GStrv) lines = g_strsplit(text, "\n", 2);

        for (size_t i = 0, size_bytes; lines[i]; i++) {
            guchar *bytes = g_base64_decode(lines[i], &size_bytes);

            parts[version % 2][i] = g_bytes_new_take(bytes, size_bytes);
        }
    }
    g_assert(g_bytes_get_size(parts[version % 2][part]) > 0);
    return parts[version % 2][part];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int version = 4 + (int)(size % 2);
    GBytes *library = sample(version, LIBRARY);
    const size_t size_bytes = g_bytes_get_size(sample(version, PACKAGE));
    g_autofree guchar *damaged =
        g_memdup2(g_bytes_get_data(sample(version, PACKAGE), NULL), size_bytes);

    for (struct cursor changes = cursor_over(data, size); cursor_remaining(&changes) >= 3;) {
        const size_t offset = cursor_u16(&changes) % size_bytes;

        damaged[offset] = cursor_u8(&changes);
    }

    AUTO_FD fd = sealed_memory_new(g_bytes_get_data(library, NULL), g_bytes_get_size(library));
    AUTO_FD package = sealed_memory_new(damaged, size_bytes);
    struct question questions[CODE_BYTES / STEP_BYTES];
    g_autoptr(GByteArray) reply = g_byte_array_new();
    struct binary *binary = binary_new();
    const int parts[] = {fd, -1, -1};

    for (size_t i = 0; i < G_N_ELEMENTS(questions); i++)
        questions[i] = (struct question){CODE_START + i * STEP_BYTES};

    const bool is_wanted =
        binary_want_split(binary, parts, questions, G_N_ELEMENTS(questions), reply);

    g_assert(is_wanted);
    binary_add_split(binary, &package, 1);
    binary_name(binary, parts, true, questions, G_N_ELEMENTS(questions), reply);
    binary_free(binary);
    return 0;
}
