/* A module's range begins with its header, which lists its functions in the order of their code. */
#include "runtime/beam/modules.h"

#include "runtime/common/peek.h"

enum {
    CODE_INDEXES = 3,
    MAX_ENTRIES = 1 << 20,
    HEADER_LINES = 72,
    HEADER_MAX_BYTES = 256,
    HEADER_MAX_GAP_BYTES = 256, /* between the list and the first function */
    LINES_FUNCTIONS = 24,
    INFO_NAMES = 16,
    ATOM_TABLE_PAGES = 120,
    ATOMS_PER_PAGE = 1024,
    ATOM_LENGTH = 24,
    ATOM_TEXT = 32,
    MAX_ARITY = 255,
    MAX_FILE_CHARS = 1024,
    /* The tags of terms. */
    TAG_MASK = 3,
    TAG_LIST = 1,
    TAG_BOXED = 2,
    ATOM_BITS = 6,
    ATOM_TAG = 0xb,
    INTEGER_BITS = 4,
    SUB_BINARY_HEADER = 0x124,
};

struct beam_module_table {
    uint64_t ranges; /* a start and an end each */
    uint64_t count;
    uint64_t allocated;
    uint64_t middle;
};

struct beam_lines {
    uint64_t files;
    uint32_t location_bytes;
    uint64_t locations;
    uint64_t addresses; /* the first function's, which are the first of all */
};

/* How many of a sorted array's first words are at most `address`. */
static uint64_t count_up_to(const struct process_memory *memory, uint64_t array, uint64_t count,
                            size_t stride_bytes, uint64_t address)
{
    uint64_t low = 0;

    for (uint64_t high = MIN(count, MAX_ENTRIES); low < high;) {
        uint64_t middle = low + (high - low) / 2;

        if (peek_word(memory, array + middle * stride_bytes) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct beam_module_table read_table(const struct beam_reader *beam)
{
    struct beam_module_table table;
    uint64_t index = (uint32_t)peek_int(beam->reader.memory, beam->layout.code_index);

    if (index >= CODE_INDEXES ||
        process_memory_read(beam->reader.memory, beam->module_tables + index * sizeof(table),
                            &table, sizeof(table)))
        return (struct beam_module_table){0};
    return table;
}

bool beam_find_function(const struct beam_reader *beam, uint64_t address, struct beam_function *out)
{
    const struct process_memory *memory = beam->reader.memory;
    struct beam_module_table table = read_table(beam);
    uint64_t modules = count_up_to(memory, table.ranges, table.count, 16, address);
    uint64_t range = table.ranges + 16 * (modules - 1);

    if (!modules || address >= peek_word(memory, range + 8))
        return false;
    out->header = peek_word(memory, range);

    uint64_t list = out->header + beam->header_functions;
    uint64_t count = peek_word(memory, out->header);

    /* The list's last entry is the end of the last function. */
    out->index = count_up_to(memory, list, count + 1, 8, address) - 1;
    out->info = peek_word(memory, list + 8 * out->index);
    return out->index < count;
}

char *beam_atom(const struct beam_reader *beam, uint64_t index)
{
    const struct process_memory *memory = beam->reader.memory;
    uint64_t pages = peek_word(memory, beam->atom_table + ATOM_TABLE_PAGES);
    uint64_t page = peek_word(memory, pages + 8 * (index / ATOMS_PER_PAGE));
    uint64_t atom = peek_word(memory, page + 8 * (index % ATOMS_PER_PAGE));
    uint64_t text = peek_word(memory, atom + ATOM_TEXT);

    /* From OTP 28 it is a binary: a header, a size and the bytes, or else a pointer to those. */
    if (beam->has_binary_atoms) {
        text -= TAG_BOXED;
        text = peek_word(memory, text) == SUB_BINARY_HEADER
                   ? (peek_word(memory, text + 8) & ~(uint64_t)TAG_MASK) +
                         peek_word(memory, text + 16) / 8
                   : text + 16;
    }
    return atom ? reader_text(&beam->reader, NULL, text, peek_bytes(memory, atom + ATOM_LENGTH, 2))
                : NULL;
}

static char *term_atom(const struct beam_reader *beam, uint64_t term)
{
    return term % (1 << ATOM_BITS) == ATOM_TAG ? beam_atom(beam, term >> ATOM_BITS) : NULL;
}

char *beam_function_name(const struct beam_reader *beam, const struct beam_function *function)
{
    uint64_t terms[3];

    if (process_memory_read(beam->reader.memory, function->info + INFO_NAMES, terms, sizeof(terms)))
        return NULL;

    g_autofree char *module = term_atom(beam, terms[0]);
    g_autofree char *name = term_atom(beam, terms[1]);

    return module && name && terms[2] <= MAX_ARITY
               ? g_strdup_printf("%s:%s/%u", module, name, (unsigned)terms[2])
               : NULL;
}

uint32_t beam_location(const struct beam_reader *beam, const struct beam_function *function,
                       uint64_t address)
{
    const struct process_memory *memory = beam->reader.memory;
    uint64_t table = peek_word(memory, function->header + HEADER_LINES);
    struct beam_lines lines;
    uint64_t own[2];

    if (process_memory_read(memory, table, &lines, sizeof(lines)) ||
        process_memory_read(memory, table + LINES_FUNCTIONS + 8 * function->index, own,
                            sizeof(own)) ||
        own[1] <= own[0] || (lines.location_bytes != 2 && lines.location_bytes != 4))
        return 0;

    uint64_t passed = count_up_to(memory, own[0], (own[1] - own[0]) / 8, 8, address);
    uint64_t index = (own[0] - lines.addresses) / 8 + passed - (passed > 0);

    return peek_bytes(memory, lines.locations + index * lines.location_bytes, lines.location_bytes);
}

/* A file's name is a list of characters. */
char *beam_file(const struct beam_reader *beam, const struct beam_function *function,
                uint32_t location)
{
    const struct process_memory *memory = beam->reader.memory;
    uint64_t files = peek_word(memory, peek_word(memory, function->header + HEADER_LINES));
    uint64_t cell[2] = {0, peek_word(memory, files + 8ULL * (location >> 24))};
    g_autoptr(GString) text = g_string_new(NULL);

    while (location && (cell[1] & TAG_MASK) == TAG_LIST) {
        if (text->len > MAX_FILE_CHARS ||
            process_memory_read(memory, cell[1] & ~UINT64_C(7), cell, sizeof(cell)) ||
            !g_unichar_validate(cell[0] >> INTEGER_BITS))
            return NULL;
        g_string_append_unichar(text, cell[0] >> INTEGER_BITS);
    }
    return g_strdup(text->str);
}

/* The header grows from release to release. Its list is followed by the function that it names
 * first. */
bool beam_try_module_tables(uint64_t address, void *data)
{
    struct beam_reader *beam = data;
    const struct process_memory *memory = beam->reader.memory;

    beam->module_tables = address;

    struct beam_module_table table = read_table(beam);
    uint64_t header = peek_word(memory, table.ranges);

    if (!header || !table.count || table.count > table.allocated || table.count > MAX_ENTRIES)
        return false;

    uint64_t list_bytes = 8 * (peek_word(memory, header) + 1);

    for (uint64_t at = HEADER_LINES + 8; at < HEADER_MAX_BYTES; at += 8) {
        struct beam_function first = {header, 0, peek_word(memory, header + at)};
        g_autofree char *name = first.info - (header + at + list_bytes) < HEADER_MAX_GAP_BYTES
                                    ? beam_function_name(beam, &first)
                                    : NULL;

        beam->header_functions = at;
        if (name)
            return true;
    }
    return false;
}
