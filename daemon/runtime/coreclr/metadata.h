/* Reads names from the metadata of an assembly in a process's memory, as ECMA-335 defines it. */
#pragma once

#include <glib.h>

#include "process/memory.h"

enum {
    METADATA_TABLES = 43
};

struct metadata {
    uint64_t strings;
    uint64_t strings_bytes;
    uint8_t heap_sizes;
    uint32_t rows[64];
    struct metadata_table {
        uint64_t start;
        uint32_t row_bytes;
    } tables[METADATA_TABLES];
};

/* `image` is the start of a PE file, which is mapped as a whole or section by section. */
bool metadata_open(const struct process_memory *memory, uint64_t image, struct metadata *out);

/* The parts of a method's name, for g_strfreev(): each enclosing type, the outermost first and with
 * its namespace, and then the method. Type parameters are in angle brackets. Returns NULL unless
 * the method is of that type. Both numbers are rows. */
char **metadata_method_name(const struct process_memory *memory, const struct metadata *metadata,
                            uint32_t type, uint32_t method);
