/* The slice of all goroutines is found in the code that appends to it. The offsets in a g come from
 * the description of that type, which the garbage collector needs and stripping leaves. So nothing
 * here depends on a table of releases. */
#include "symbols/worker/go_globals.h"

#include <Zydis/Zydis.h>

#include "symbols/worker/go_table.h"
#include "symbols/worker/relocations.h"

/* A name is a byte of flags, its length, and its text. Only a g has a field with this one. */
#define STATUS_NAME "\0\014atomicstatus"

enum {
    MAX_FUNCTION_BYTES = 4096,
    MAX_FIELDS = 128,
    FIELD_BYTES = 24, /* pointers to its name and its type, and its offset */
    FIELD_OFFSET = 16,
    BUILD_INFO_HEADER_BYTES = 32,
    ARM64_REGISTERS = 32,
};

static void add_x86_references(struct section_data code, GHashTable *references)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction instruction;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < code.size_bytes;) {
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.bytes + at, code.size_bytes - at,
                                               &instruction, operands)))
            return;
        at += instruction.length;
        for (unsigned i = 0; i < instruction.operand_count_visible; i++) {
            const ZydisDecodedOperand *operand = &operands[i];

            if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                operand->mem.base == ZYDIS_REGISTER_RIP)
                g_hash_table_add(references, (void *)(code.address + at + operand->mem.disp.value));
        }
    }
}

static int64_t signed_bits(uint32_t value, unsigned count)
{
    return (int64_t)((uint64_t)value << (64 - count)) >> (64 - count);
}

/* Follows `adrp` and `add` into loads and stores of one word or two. */
static void add_arm64_references(struct section_data code, GHashTable *references)
{
    uint64_t registers[ARM64_REGISTERS] = {0};

    for (struct cursor words = cursor_over(code.bytes, code.size_bytes);
         cursor_remaining(&words) >= 4;) {
        uint64_t page = (code.address + words.position) & ~UINT64_C(0xfff);
        uint32_t word = cursor_u32(&words);
        uint64_t base = registers[word >> 5 & 31];
        uint64_t immediate = word >> 10 & 0xfff;

        if ((word & 0x9f000000) == 0x90000000) {
            registers[word & 31] =
                page + 4096 * signed_bits((word >> 3 & 0x1ffffc) | (word >> 29 & 3), 21);
        } else if ((word & 0xffc00000) == 0x91000000) {
            registers[word & 31] = base ? base + immediate : 0;
        } else if (base && (word & 0xff800000) == 0xf9000000) {
            g_hash_table_add(references, (void *)(base + 8 * immediate));
        } else if (base && (word & 0xff800000) == 0xa9000000) {
            base += 8 * signed_bits(word >> 15 & 0x7f, 7);
            g_hash_table_add(references, (void *)base);
            g_hash_table_add(references, (void *)(base + 8));
        }
    }
}

static bool find_code(Elf *elf, const struct go_table *table, const char *name,
                      struct section_data *out)
{
    struct go_function function;

    for (size_t i = 0; i < table->function_count; i++) {
        if (!go_table_function(table, i, &function) || !g_str_equal(function.name, name))
            continue;
        if (!elf_file_bytes_at(elf, function.start, out))
            return false;
        out->size_bytes =
            MIN(out->size_bytes, MIN(function.end - function.start, MAX_FUNCTION_BYTES));
        return true;
    }
    return false;
}

/* Appending uses all three words of a slice. */
static void find_allgs(Elf *elf, const struct go_table *table, GByteArray *reply)
{
    g_autoptr(GHashTable) references = g_hash_table_new(NULL, NULL);
    struct section_data code;
    GHashTableIter iterator;
    GElf_Ehdr header;
    void *key;

    if (!find_code(elf, table, "runtime.allgadd", &code) || !gelf_getehdr(elf, &header))
        return;
    if (header.e_machine == EM_AARCH64)
        add_arm64_references(code, references);
    else
        add_x86_references(code, references);
    g_hash_table_iter_init(&iterator, references);
    while (g_hash_table_iter_next(&iterator, &key, NULL)) {
        uint64_t address = (uintptr_t)key;

        if (g_hash_table_contains(references, (void *)(address + 8)) &&
            g_hash_table_contains(references, (void *)(address + 16)))
            reply_add_symbol(reply, "go:allgs", (struct wire_symbol){address});
    }
}

/* Gives every address that the function refers to under that name. */
static void find_references(Elf *elf, const struct go_table *table, const char *function,
                            const char *symbol, GByteArray *reply)
{
    g_autoptr(GHashTable) references = g_hash_table_new(NULL, NULL);
    struct section_data code;
    GHashTableIter iterator;
    GElf_Ehdr header;
    void *address;

    if (!find_code(elf, table, function, &code) || !gelf_getehdr(elf, &header))
        return;
    (header.e_machine == EM_AARCH64 ? add_arm64_references : add_x86_references)(code, references);
    g_hash_table_iter_init(&iterator, references);
    while (g_hash_table_iter_next(&iterator, &address, NULL))
        reply_add_symbol(reply, symbol, (struct wire_symbol){(uintptr_t)address});
}

static struct cursor cursor_at(Elf *elf, uint64_t address)
{
    struct section_data data;

    return elf_file_bytes_at(elf, address, &data) ? cursor_over(data.bytes, data.size_bytes)
                                                  : (struct cursor){.failed = true};
}

static uint64_t word_at(Elf *elf, uint64_t address)
{
    struct cursor cursor = cursor_at(elf, address);

    return cursor_u64(&cursor);
}

/* The address of the first such bytes where types are described, or 0. */
static uint64_t search_types(Elf *elf, const void *bytes, size_t size_bytes)
{
    static const char *const names[] = {".go.type", ".data.rel.ro.go.type", ".rodata",
                                        ".data.rel.ro"};
    struct section_data section;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const uint8_t *found = elf_file_section(elf, names[i], &section)
                                   ? memmem(section.bytes, section.size_bytes, bytes, size_bytes)
                                   : NULL;

        if (found)
            return section.address + (found - section.bytes);
    }
    return 0;
}

static char *field_symbol(Elf *elf, uint64_t field)
{
    uint64_t name = word_at(elf, field) ?: relocations_target(elf, field);
    struct cursor cursor = cursor_at(elf, name + 1);
    uint8_t length = cursor_u8(&cursor);
    const uint8_t *text = cursor_bytes(&cursor, length);

    return text ? g_strdup_printf("go:g.%.*s", length, text) : NULL;
}

/* Go 1.18 keeps a flag in the lowest bit of a field's offset. */
static void find_fields(Elf *elf, uint64_t minor, GByteArray *reply)
{
    uint64_t name = search_types(elf, STATUS_NAME, sizeof(STATUS_NAME) - 1);
    uint64_t field = name ? relocations_place(elf, name) ?: search_types(elf, &name, 8) : 0;
    uint64_t last_offset = 0;

    for (int i = 0; field && i < MAX_FIELDS && word_at(elf, field + FIELD_OFFSET); i++)
        field -= FIELD_BYTES;
    for (int i = 0; field && i < MAX_FIELDS; i++, field += FIELD_BYTES) {
        uint64_t offset = word_at(elf, field + FIELD_OFFSET) >> (minor == 18);
        g_autofree char *symbol = field_symbol(elf, field);

        if (!symbol || offset < last_offset)
            return;
        reply_add_symbol(reply, symbol, (struct wire_symbol){offset});
        last_offset = offset;
        if (g_str_equal(symbol, "go:g.labels"))
            return;
    }
}

/* The release, such as "go1.22.1" or "devel go1.27-abcdef", follows the header and its length. */
static uint64_t read_minor(Elf *elf)
{
    struct section_data section = {0};

    elf_file_section(elf, ".go.buildinfo", &section);

    struct cursor cursor = cursor_over(section.bytes, section.size_bytes);

    cursor_bytes(&cursor, BUILD_INFO_HEADER_BYTES);

    uint64_t length = cursor_varint(&cursor);
    const char *bytes = (const char *)cursor_bytes(&cursor, length);
    g_autofree char *release = g_strndup(bytes, bytes ? length : 0);
    const char *number = release ? strstr(release, "go1.") : NULL;

    return number ? g_ascii_strtoull(number + strlen("go1."), NULL, 10) : 0;
}

void go_globals_find(Elf *elf, GByteArray *reply)
{
    struct go_table table;

    if (!elf_file_find_section(elf, ".go.buildinfo"))
        return;

    uint64_t minor = read_minor(elf);

    reply_add_symbol(reply, "go:minor", (struct wire_symbol){minor});
    if (!go_table_open(elf, &table) || table.word_bytes != sizeof(uint64_t))
        return;
    find_allgs(elf, &table, reply);
    find_references(elf, &table, "runtime.mProf_FlushLocked", "go:mbuckets", reply);
    find_references(elf, &table, "runtime.profilealloc", "go:MemProfileRate", reply);
    find_references(elf, &table, "runtime.nextSample", "go:MemProfileRate", reply);
    find_fields(elf, minor, reply);
}
