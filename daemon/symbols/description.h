/* What a symbol worker reports about a file and its debug file. */
#pragma once

#include <limits.h>

#include "symbols/symbolizer.h"

enum {
    SUPPLEMENT_PATH_BYTES = 512
};

/* The file that dwz moved shared DWARF into, from .gnu_debugaltlink. Both are empty if none. */
struct supplement_link {
    char build_id[FILE_BUILD_ID_CHARS + 1];
    char path[SUPPLEMENT_PATH_BYTES];
};

struct file_description {
    struct file_layout layout;
    char debuglink[NAME_MAX + 1];
    uint8_t has_dwarf;
    uint8_t may_be_split; /* its DWARF may need .dwo files */
};

struct debug_choice {
    uint64_t id;    /* of the debug file's content; 0 if no candidate belongs to the file */
    uint32_t index; /* among the candidates */
    uint8_t may_be_split;
    struct supplement_link supplement;
};

/* What to add to the address of an unwind row to get an ELF address. Rows have 32 bits, so it is 0
 * unless code lies above 4 GiB. */
uint64_t file_layout_rows_base(const struct file_layout *layout);
