/* Reads Go's pclntab in place. */
#include "symbols/worker/go_table.h"

#include "symbols/worker/relocations.h"

#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U
#define MAGIC_LAST 0xfffffff9U /* higher ones are of Go 1.17 and before */
#define NO_OFFSET UINT32_MAX

enum {
    TABLE_ALIGNMENT = 8,
    INDEX_ENTRY_BYTES = 8,
    FLAG_WRITES_SP = 2,
    PCDATA_INLINE_INDEX = 2,
    FUNCDATA_INLINE_TREE = 3,
    MODULE_TEXT_WORD = 22,
    /* moduledata.gofunc is word 38 in Go 1.18, 40 from 1.20, and 43 in 1.27. */
    MODULE_FIRST_GUESS_WORD = 36,
    MODULE_LAST_GUESS_WORD = 64,
    CHECKED_FUNCTIONS = 64,
};

static struct cursor at(struct cursor bytes, uint64_t base, uint64_t offset)
{
    cursor_seek(&bytes, base);
    cursor_bytes(&bytes, offset);
    return bytes;
}

static uint32_t u32_at(struct cursor bytes, uint64_t base, uint64_t offset, uint32_t otherwise)
{
    struct cursor cursor = at(bytes, base, offset);
    const uint32_t value = cursor_u32(&cursor);

    return cursor.failed ? otherwise : value;
}

static const char *string_at(const struct go_table *table, uint64_t base, uint64_t offset)
{
    struct cursor cursor = at(table->bytes, base, offset);

    return cursor_string(&cursor);
}

bool go_table_parse(const void *bytes, size_t size_bytes, struct go_table *out)
{
    struct cursor header = cursor_over(bytes, size_bytes);
    const uint32_t magic = cursor_u32(&header);

    if (magic < MAGIC_GO_1_18 || magic > MAGIC_LAST || cursor_u16(&header) != 0)
        return false;
    *out = (struct go_table){.bytes = cursor_over(bytes, size_bytes),
                             .has_start_lines = magic >= MAGIC_GO_1_20,
                             .is_unknown_format = magic > MAGIC_GO_1_20};
    out->instruction_bytes = cursor_u8(&header);
    out->word_bytes = cursor_u8(&header);
    if (out->word_bytes != 4 && out->word_bytes != 8)
        return false;
    out->function_count = cursor_unsigned(&header, out->word_bytes);
    cursor_unsigned(&header, out->word_bytes); /* the number of files */
    out->text = cursor_unsigned(&header, out->word_bytes);
    out->names = cursor_unsigned(&header, out->word_bytes);
    out->units = cursor_unsigned(&header, out->word_bytes);
    out->files = cursor_unsigned(&header, out->word_bytes);
    out->steps = cursor_unsigned(&header, out->word_bytes);
    out->functions = cursor_unsigned(&header, out->word_bytes);
    return !header.failed && out->instruction_bytes > 0 && out->functions < size_bytes &&
           out->function_count < (size_bytes - out->functions) / INDEX_ENTRY_BYTES;
}

/* An external linker merges a position-independent program's table into .data.rel.ro. */
static bool find_table(Elf *elf, struct go_table *out, uint64_t *address)
{
    static const char *const names[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    struct section_data section;

    if (!elf_file_find_section(elf, ".go.buildinfo"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (!elf_file_section(elf, names[i], &section))
            continue;
        for (size_t offset = 0; offset < section.size_bytes; offset += TABLE_ALIGNMENT) {
            *address = section.address + offset;
            if (go_table_parse(section.bytes + offset, section.size_bytes - offset, out))
                return true;
        }
    }
    return false;
}

static uint64_t function_start(const struct go_table *table, size_t index)
{
    return table->text + u32_at(table->bytes, table->functions, index * INDEX_ENTRY_BYTES, 0);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *out)
{
    const uint32_t offset =
        u32_at(table->bytes, table->functions, index * INDEX_ENTRY_BYTES + 4, NO_OFFSET);
    struct cursor record = at(table->bytes, table->functions, offset);

    out->start = function_start(table, index);
    out->end = function_start(table, index + 1);
    cursor_u32(&record); /* the start again */
    out->name = string_at(table, table->names, cursor_u32(&record));
    cursor_u64(&record); /* arguments, deferreturn */
    out->frame_sizes = cursor_u32(&record);
    out->files = cursor_u32(&record);
    out->lines = cursor_u32(&record);

    const uint64_t table_count = cursor_u32(&record);

    out->unit = cursor_u32(&record);
    out->first_line = table->has_start_lines ? cursor_u32(&record) : 0;
    cursor_u8(&record); /* funcID */
    out->switches_stack = cursor_u16(&record) & FLAG_WRITES_SP;

    const uint8_t data_count = cursor_u8(&record);

    out->inlinings = table_count > PCDATA_INLINE_INDEX
                         ? u32_at(record, record.position, 4 * PCDATA_INLINE_INDEX, 0)
                         : 0;
    out->inline_tree =
        data_count > FUNCDATA_INLINE_TREE
            ? u32_at(record, record.position, 4 * (table_count + FUNCDATA_INLINE_TREE), NO_OFFSET)
            : NO_OFFSET;
    return !record.failed && out->start < out->end;
}

struct go_steps go_steps_begin(const struct go_table *table, const struct go_function *function,
                               uint32_t which)
{
    struct go_steps steps = {.cursor = at(table->bytes, table->steps, which),
                             .end = function->start,
                             .limit = function->end,
                             .value = -1,
                             .instruction_bytes = table->instruction_bytes};

    steps.cursor.failed |= which == 0;
    return steps;
}

bool go_steps_next(struct go_steps *steps)
{
    const int64_t change = cursor_zigzag(&steps->cursor);

    if (change == 0 && steps->begun)
        return false;
    steps->begun = true;
    steps->value = (int32_t)((uint32_t)steps->value + (uint32_t)change);
    steps->start = steps->end;
    steps->end += cursor_varint(&steps->cursor) * steps->instruction_bytes;
    return !steps->cursor.failed && steps->start < steps->end && steps->end <= steps->limit;
}

static int32_t value_at(const struct go_table *table, const struct go_function *function,
                        uint32_t which, uint64_t address)
{
    struct go_steps steps = go_steps_begin(table, function, which);

    while (go_steps_next(&steps))
        if (address < steps.end)
            return steps.value;
    return -1;
}

static void set_source(const struct go_table *table, const struct go_function *function,
                       uint64_t address, struct named_level *level)
{
    const int32_t file = value_at(table, function, function->files, address);
    const int32_t line = value_at(table, function, function->lines, address);

    if (file < 0 || line < 0)
        return;

    const uint64_t slot = (uint64_t)function->unit + (uint64_t)file;

    level->place = g_strdup(
        string_at(table, table->files, u32_at(table->bytes, table->units, 4 * slot, NO_OFFSET)));
    level->line = line;
}

struct inlined_call {
    const char *name;
    uint64_t address;     /* one that stands for the line being executed in it */
    uint32_t call_offset; /* from the function's start: likewise for its caller */
    uint32_t first_line;
};

static bool read_call_at(const struct go_table *table, const struct go_function *function,
                         int32_t index, struct inlined_call *out)
{
    const bool newer = table->has_start_lines;
    struct cursor record =
        at(table->function_data, function->inline_tree, (uint64_t)index * (newer ? 16 : 20));

    cursor_bytes(&record, newer ? 4 : 12);
    out->name = string_at(table, table->names, cursor_u32(&record));
    out->call_offset = cursor_u32(&record);
    out->first_line = newer ? cursor_u32(&record) : 0;
    return index >= 0 && !record.failed && out->name[0];
}

static bool read_call(const struct go_table *table, const struct go_function *function,
                      uint64_t address, struct inlined_call *out)
{
    out->address = address;
    return read_call_at(table, function, value_at(table, function, function->inlinings, address),
                        out);
}

static bool find_function(const struct go_table *table, uint64_t address, struct go_function *out)
{
    size_t low = 0;
    size_t high = table->function_count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (function_start(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && go_table_function(table, low - 1, out) && address < out->end && out->name[0];
}

bool go_table_name(const struct go_table *table, uint64_t address, struct naming *out)
{
    struct inlined_call calls[PROTOCOL_MAX_CHAIN];
    struct go_function function;
    size_t count = 0;

    if (!find_function(table, address, &function))
        return false;
    while (count + 1 < PROTOCOL_MAX_CHAIN && read_call(table, &function, address, &calls[count]))
        address = function.start + calls[count++].call_offset;
    calls[count++] = (struct inlined_call){function.name, address, 0, function.first_line};
    while (count > 0) {
        const struct inlined_call *call = &calls[--count];
        struct named_level *level = naming_push(out, g_strdup(call->name));

        level->first_line = call->first_line;
        set_source(table, &function, call->address, level);
    }
    out->function_start = function.start;
    out->function_end = function.end;
    return true;
}

static bool is_start_of_name(const struct go_table *table, const char *name)
{
    const char *names = (const char *)table->bytes.data + table->names;

    return name[0] && (name == names || name[-1] == '\0');
}

/* Whether the first inlined call of each of some functions has a name, and a place in its caller.
 */
static bool inlining_makes_sense(const struct go_table *table)
{
    struct go_function function;
    struct inlined_call call;
    size_t checked = 0;

    for (size_t i = 0; i < table->function_count && checked < CHECKED_FUNCTIONS; i++) {
        if (!go_table_function(table, i, &function) || function.inline_tree == NO_OFFSET)
            continue;
        if (!read_call_at(table, &function, 0, &call) || !is_start_of_name(table, call.name) ||
            call.call_offset >= function.end - function.start)
            return false;
        checked++;
    }
    return true;
}

/* Whether some functions have a name, a frame that is empty at first, and a line. */
static bool functions_make_sense(const struct go_table *table)
{
    const size_t stride = table->function_count / CHECKED_FUNCTIONS + 1;
    struct go_function function;
    size_t sound = 0;
    size_t checked = 0;

    for (size_t i = 0; i < table->function_count; i += stride, checked++)
        sound += go_table_function(table, i, &function) && is_start_of_name(table, function.name) &&
                 value_at(table, &function, function.frame_sizes, function.start) == 0 &&
                 value_at(table, &function, function.lines, function.start) > 0;
    /* The linker's own markers have neither. */
    return sound > checked / 8 * 7;
}

static uint64_t pointer_at(Elf *elf, const struct go_table *table, uint64_t base, size_t word)
{
    const uint64_t place = base + word * table->word_bytes;
    struct section_data data;

    if (!elf_file_bytes_at(elf, place, &data))
        return 0;

    struct cursor cursor = cursor_over(data.bytes, data.size_bytes);

    return cursor_unsigned(&cursor, table->word_bytes) ?: relocations_target(elf, place);
}

/* The runtime's moduledata starts with the addresses of the table and of its names. */
static uint64_t find_module(Elf *elf, uint64_t address, const struct go_table *table)
{
    const size_t word_bytes = table->word_bytes;
    const uint64_t names = address + table->names;
    const uint64_t start[] = {word_bytes == 8 ? address : address | names << 32, names};
    struct section_data data;

    if (!elf_file_section(elf, ".go.module", &data) && !elf_file_section(elf, ".noptrdata", &data))
        return 0;

    const uint8_t *found = memmem(data.bytes, data.size_bytes, start, 2 * word_bytes);
    const uint64_t module =
        found ? data.address + (found - data.bytes) : relocations_place(elf, names) - word_bytes;

    return pointer_at(elf, table, module, 0) == address ? module : 0;
}

/* The word that locates the inlining trees moves between releases that have the same format, so
 * each is tried. */
static void read_module(Elf *elf, uint64_t address, struct go_table *table)
{
    const uint64_t module = find_module(elf, address, table);
    struct section_data data;

    if (!module)
        return;
    table->text = pointer_at(elf, table, module, MODULE_TEXT_WORD);
    for (size_t word = MODULE_FIRST_GUESS_WORD; word <= MODULE_LAST_GUESS_WORD; word++) {
        if (!elf_file_bytes_at(elf, pointer_at(elf, table, module, word), &data))
            continue;
        table->function_data = cursor_over(data.bytes, data.size_bytes);
        if (inlining_makes_sense(table))
            return;
    }
    table->function_data = (struct cursor){0};
}

bool go_table_open(Elf *elf, struct go_table *out)
{
    uint64_t address;
    struct section_data code;

    if (!find_table(elf, out, &address))
        return false;
    read_module(elf, address, out);
    return out->text != 0 && elf_file_bytes_at(elf, function_start(out, 0), &code) &&
           (!out->is_unknown_format || functions_make_sense(out));
}
