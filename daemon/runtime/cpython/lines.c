/* Decodes the three formats of CPython's line tables, as Objects/lnotab_notes.txt and
 * InternalDocs/code_objects.md describe them. */
#include "runtime/cpython/lines.h"

enum location_kind {
    LOCATION_ONE_LINE = 10, /* to 12, for a step of 0 to 2 lines; those below stay on the line */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

/* Up to 3.9: pairs of deltas, in bytes and in lines, to where the next line starts. */
static uint32_t from_starts(struct cursor table, uint32_t line, uint32_t offset_bytes)
{
    for (uint64_t start = 0; cursor_remaining(&table) >= 2;) {
        start += cursor_u8(&table);
        if (start > offset_bytes)
            break;
        line += (int8_t)cursor_u8(&table);
    }
    return line;
}

/* 3.10: pairs of a length in bytes and a line delta. */
static uint32_t from_ranges(struct cursor table, uint32_t line, uint32_t offset_bytes)
{
    for (uint64_t end = 0; cursor_remaining(&table) >= 2;) {
        end += cursor_u8(&table);

        int8_t step = (int8_t)cursor_u8(&table);

        line += step == INT8_MIN ? 0 : step;
        if (end > offset_bytes)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, with the sign in the lowest. */
static uint32_t read_line_step(struct cursor *table)
{
    uint32_t value = 0;
    uint8_t byte = 64;

    for (unsigned shift = 0; byte & 64 && shift < 32; shift += 6) {
        byte = cursor_u8(table);
        value |= (uint32_t)(byte & 63) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries of varying length. Only the first byte of each has its top bit set. */
static uint32_t from_locations(struct cursor table, uint32_t line, uint32_t offset_bytes)
{
    for (uint64_t end = 0; cursor_remaining(&table);) {
        uint8_t head = cursor_u8(&table);
        unsigned kind = head >> 3 & 15;

        if (!(head & 0x80))
            continue;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_line_step(&table);
        else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
            line += kind - LOCATION_ONE_LINE;
        end += 2 * ((head & 7) + 1);
        if (end > offset_bytes)
            return kind == LOCATION_NONE || table.failed ? 0 : line;
    }
    return 0;
}

uint32_t cpython_line_at(unsigned minor, struct cursor table, uint32_t first_line,
                         uint32_t offset_bytes)
{
    if (minor >= 11)
        return from_locations(table, first_line, offset_bytes);
    return (minor == 10 ? from_ranges : from_starts)(table, first_line, offset_bytes);
}

/* Six bits a byte, the highest first. Bit 6 says that more follow. */
static uint32_t read_handler_number(struct cursor *table)
{
    uint32_t number = 0;
    uint8_t byte;

    do {
        byte = cursor_u8(table);
        number = number << 6 | (byte & 63);
    } while (byte & 64);
    return number;
}

/* An entry is a start, a length and a target in units of two bytes, then the depth and a flag. */
uint32_t cpython_handler_depth(struct cursor table, uint32_t offset_bytes)
{
    while (cursor_remaining(&table)) {
        uint32_t start = read_handler_number(&table);
        uint32_t length = read_handler_number(&table);

        read_handler_number(&table);
        uint32_t depth = read_handler_number(&table) >> 1;

        if (!table.failed && offset_bytes / 2 - start < length)
            return depth;
    }
    return 0;
}
