/* Damages a small Go program that also exports a thread-local variable, and searches it as a worker
 * does. An input is a list of changes, each within one of the places that the searches read. */
#include "base/cleanup.h"
#include "base/cursor.h"
#include "symbols/protocol.h"
#include "symbols/worker/go_globals.h"
#include "symbols/worker/tls_access.h"

static const char build[] =
    "sh -c 'cd $(mktemp -d); printf \"package main\\n// __thread void *variable;\\n"
    "// void *get(void) { return variable; }\\nimport \\\"C\\\"\\nfunc main() { C.get() }\\n\" > "
    "a.go;"
    " CC=gcc GOCACHE=$PWD/cache go build -buildmode=c-shared -ldflags=-w -o a a.go && base64 a;"
    " rm -r $PWD'";

struct damageable {
    guchar *bytes;
    gsize size_bytes;
    GArray *places; /* offsets in the file */
};

static void add_places(struct damageable *program)
{
    static const char *const names[] = {".go.buildinfo", ".dynsym", ".rela.dyn", ".dynstr"};
    g_autoptr(Elf) elf = NULL;
    struct section_data section;
    GElf_Ehdr header;

    elf_version(EV_CURRENT);
    elf = elf_memory((char *)program->bytes, program->size_bytes);
    g_assert(gelf_getehdr(elf, &header));
    g_array_append_val(program->places, (size_t){0});
    g_array_append_val(program->places, header.e_shoff);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (elf_file_section(elf, names[i], &section))
            g_array_append_val(program->places, (size_t){section.bytes - program->bytes});

    const guchar *name = memmem(program->bytes, program->size_bytes, "\014atomicstatus", 13);

    g_assert(name);
    g_array_append_val(program->places, (size_t){name - program->bytes});
}

static const struct damageable *original(void)
{
    static struct damageable program;
    g_autofree char *text = NULL;

    if (!program.bytes && g_spawn_command_line_sync(build, &text, NULL, NULL, NULL)) {
        program.bytes = g_base64_decode(text, &program.size_bytes);
        program.places = g_array_new(FALSE, FALSE, sizeof(size_t));
        add_places(&program);
    }
    return &program;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct damageable *program = original();
    g_autofree guchar *damaged = g_memdup2(program->bytes, program->size_bytes);
    g_autoptr(GByteArray) reply = g_byte_array_new();

    for (struct cursor changes = cursor_over(data, size); cursor_remaining(&changes) >= 4;) {
        size_t place =
            g_array_index(program->places, size_t, cursor_u8(&changes) % program->places->len);
        size_t offset = (place + cursor_u16(&changes) % 4096) % program->size_bytes;

        damaged[offset] = cursor_u8(&changes);
    }

    AUTO_FD fd = sealed_memory_new(damaged, program->size_bytes);
    g_autoptr(Elf) elf = elf_file_open(fd);

    if (elf) {
        go_globals_find(elf, reply);
        tls_access_find(elf, "tls:variable", reply);
    }
    g_assert(size >= 4 || (memmem(reply->data, reply->len, "go:g.labels", 11) &&
                           memmem(reply->data, reply->len, "tls:variable", 12)));
    return 0;
}
