/* libdw joins a unit to its skeleton only if it can open the file by its path, which a worker may
 * not do. So the unit is opened alone, and its addresses are looked up here. The layouts are those
 * of DWARF 5, sections 7.3.5, 7.25 and 7.27, and of the GNU extension to DWARF 4. */
#include "symbols/worker/split_unit.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "symbols/worker/debug_sections.h"
#include "symbols/worker/ranges.h"

enum {
    LISTS_HEADER_BYTES = 12,
    PACKAGE_HEADER_BYTES = 16,
    MAX_PACKAGE_COLUMNS = 16,
};

struct split_unit {
    Elf *elf;
    Dwarf *dwarf;
    GPtrArray *buffers;
    Dwarf_Die die;
    Dwarf_Half version;
    uint8_t address_bytes;
    uint64_t base_address;
    struct cursor addresses; /* this unit's part of the binary's .debug_addr */
    struct cursor lists;     /* of ranges; DWARF 4 keeps those in the binary too */
};

static struct cursor tail(struct cursor bytes, uint64_t offset)
{
    return offset < bytes.size ? cursor_over(bytes.data + offset, bytes.size - offset)
                               : (struct cursor){0};
}

static uint64_t element(struct cursor array, uint64_t index, size_t size_bytes)
{
    array = tail(array, index * size_bytes);
    return cursor_unsigned(&array, size_bytes);
}

static struct cursor section_of(Elf *elf, const char *name)
{
    const Elf_Data *data = elf_getdata(elf_file_find_section(elf, name), NULL);

    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : (struct cursor){0};
}

/* Returns the unit's row in a package's index, counted from 1, or 0. */
static uint64_t find_row(struct cursor hashes, uint64_t slot_count, uint64_t id)
{
    const uint64_t step = id >> 32 | 1;

    for (uint64_t i = 0; i < slot_count && slot_count < hashes.size; i++) {
        const uint64_t slot = (id + i * step) & (slot_count - 1);
        const uint64_t row = element(tail(hashes, 8 * slot_count), slot, 4);

        if (row == 0 || element(hashes, slot, 8) == id)
            return row;
    }
    return 0;
}

/* Narrows a package's sections to one unit's parts, so that it reads like a .dwo file. */
static bool narrow_package(Elf *elf, struct cursor index, uint64_t id)
{
    static const char *const names[] = {
        [1] = ".debug_info.dwo",
        [3] = ".debug_abbrev.dwo",
        [6] = ".debug_str_offsets.dwo",
        [8] = ".debug_rnglists.dwo",
    };
    const uint64_t columns = element(index, 1, 4);
    const uint64_t rows = element(index, 2, 4);
    const uint64_t slots = element(index, 3, 4);
    const uint64_t row = find_row(tail(index, PACKAGE_HEADER_BYTES), slots, id);
    const struct cursor table = tail(index, PACKAGE_HEADER_BYTES + 12 * slots);

    for (uint64_t column = 0; row && column < MIN(columns, MAX_PACKAGE_COLUMNS); column++) {
        const uint64_t kind = element(table, column, 4);
        const uint64_t offset = element(table, row * columns + column, 4);
        const uint64_t size_bytes = element(table, (rows + row) * columns + column, 4);
        Elf_Data *data = kind < G_N_ELEMENTS(names) && names[kind]
                             ? elf_getdata(elf_file_find_section(elf, names[kind]), NULL)
                             : NULL;

        if (!data || !data->d_buf)
            continue;
        if (offset + size_bytes > data->d_size)
            return false;
        data->d_buf = (char *)data->d_buf + offset;
        data->d_size = size_bytes;
    }
    return row != 0;
}

static bool find_die(struct split_unit *unit, uint64_t id)
{
    uint64_t found;
    uint8_t type;

    for (Dwarf_CU *next = NULL;
         dwarf_get_units(unit->dwarf, next, &next, NULL, &type, &unit->die, NULL) == 0;)
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(next, &unit->version, NULL, NULL, NULL, &found, &unit->address_bytes,
                          NULL) == 0 &&
            found == id)
            return unit->address_bytes == 4 || unit->address_bytes == 8;
    return false;
}

/* libdw would check an offset against a section that this file does not have, so the attribute is
 * read as the number that it is. */
static bool read_number(Dwarf_Die *die, unsigned name, Dwarf_Word *out)
{
    Dwarf_Attribute attribute;

    if (!dwarf_attr(die, name, &attribute))
        return false;
    attribute.code = DW_AT_const_value;
    if (attribute.form == DW_FORM_sec_offset)
        attribute.form = DW_FORM_data4;
    return dwarf_formudata(&attribute, out) == 0;
}

static void read_skeleton(struct split_unit *unit, Dwarf_Die *skeleton)
{
    Elf *binary = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
    Dwarf_Word addresses = 0;
    Dwarf_Word lists = 0;

    read_number(skeleton, unit->version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base, &addresses);
    read_number(skeleton, DW_AT_GNU_ranges_base, &lists);
    dwarf_lowpc(skeleton, &unit->base_address);
    unit->addresses = tail(section_of(binary, ".debug_addr"), addresses);
    unit->lists = unit->version < 5 ? tail(section_of(binary, ".debug_ranges"), lists)
                                    : section_of(unit->elf, ".debug_rnglists.dwo");
}

struct split_unit *split_unit_open(int fd, Dwarf_Die *skeleton)
{
    static const char *const wanted[] = {"abbrev.dwo", "info.dwo",        "rnglists.dwo",
                                         "str.dwo",    "str_offsets.dwo", NULL};
    struct split_unit *unit = g_new0(struct split_unit, 1);
    uint64_t id = 0;

    unit->elf = elf_file_open(fd);
    unit->buffers = g_ptr_array_new_with_free_func(g_free);
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);

    const struct cursor index = section_of(unit->elf, ".debug_cu_index");

    if (unit->elf && (index.size == 0 || narrow_package(unit->elf, index, id)))
        unit->dwarf = debug_sections_open(unit->elf, wanted, unit->buffers);
    if (!unit->dwarf || !find_die(unit, id)) {
        split_unit_free(unit);
        return NULL;
    }
    read_skeleton(unit, skeleton);
    return unit;
}

void split_unit_free(struct split_unit *unit)
{
    if (!unit)
        return;
    dwarf_end(unit->dwarf);
    elf_end(unit->elf);
    g_ptr_array_unref(unit->buffers);
    g_free(unit);
}

Dwarf_Die *split_unit_die(struct split_unit *unit)
{
    return &unit->die;
}

static uint64_t address_at(const struct split_unit *unit, uint64_t index)
{
    return element(unit->addresses, index, unit->address_bytes);
}

/* Linkers move discarded code to address 0 or 1. */
static void add_range(GArray *ranges, uint64_t start, uint64_t end, uint32_t value)
{
    if (start > 1 && end > start)
        ranges_add(ranges, start, end - start, value);
}

static void read_pairs(const struct split_unit *unit, struct cursor list, uint32_t value,
                       GArray *ranges)
{
    const uint64_t new_base = UINT64_MAX >> (64 - 8 * unit->address_bytes);

    for (uint64_t base = unit->base_address;;) {
        const uint64_t start = cursor_unsigned(&list, unit->address_bytes);
        const uint64_t end = cursor_unsigned(&list, unit->address_bytes);

        if (list.failed || (start == 0 && end == 0))
            return;
        if (start == new_base)
            base = end;
        else
            add_range(ranges, base + start, base + end, value);
    }
}

static void read_entries(const struct split_unit *unit, struct cursor list, uint32_t value,
                         GArray *ranges)
{
    for (uint64_t base = unit->base_address;;) {
        const uint8_t kind = cursor_u8(&list);
        const uint64_t first = cursor_varint(&list);
        const uint64_t second = kind == DW_RLE_base_addressx ? 0 : cursor_varint(&list);

        if (list.failed || kind == DW_RLE_end_of_list || kind > DW_RLE_offset_pair)
            return;
        if (kind == DW_RLE_base_addressx)
            base = address_at(unit, first);
        else if (kind == DW_RLE_startx_endx)
            add_range(ranges, address_at(unit, first), address_at(unit, second), value);
        else if (kind == DW_RLE_startx_length)
            add_range(ranges, address_at(unit, first), address_at(unit, first) + second, value);
        else if (base > 1 || unit->base_address == base)
            add_range(ranges, base + first, base + second, value);
    }
}

void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, uint32_t value,
                       GArray *ranges)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Word size_bytes;

    if (read_number(die, DW_AT_low_pc, &number) && read_number(die, DW_AT_high_pc, &size_bytes)) {
        add_range(ranges, address_at(unit, number), address_at(unit, number) + size_bytes, value);
        return;
    }
    if (!read_number(die, DW_AT_ranges, &number))
        return;
    if (dwarf_whatform(dwarf_attr(die, DW_AT_ranges, &attribute)) == DW_FORM_rnglistx)
        number = LISTS_HEADER_BYTES + element(tail(unit->lists, LISTS_HEADER_BYTES), number, 4);
    if (unit->version < 5)
        read_pairs(unit, tail(unit->lists, number), value, ranges);
    else
        read_entries(unit, tail(unit->lists, number), value, ranges);
}
