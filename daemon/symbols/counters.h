/* What the symbolizer counts for `status`. Their names are in symbolizer.c. */
#pragma once

enum symbols_counter {
    COUNT_FILES_OPEN,
    COUNT_FILES_PARSED,
    COUNT_FILES_UNREADABLE,
    COUNT_FILES_WITHOUT_DWARF,
    COUNT_FILES_ABANDONED,
    COUNT_DEBUG_FILES,
    COUNT_DEBUG_FILES_MISMATCHED,
    COUNT_NAMES_ASKED,
    COUNT_NAME_CACHE_BYTES,
    COUNT_WORKER_STARTS,
    COUNT_WORKER_DEATHS,
    COUNT_WORKER_STALLS,
    COUNT_WORKER_NS,
    COUNT_FIRST_READ_NS, /* the part of that for files which were new to the worker */
    COUNT_KERNEL_HIDDEN,
    COUNT_JIT_MAPS_IGNORED,
    COUNT_DOWNLOADS,
    SYMBOLS_COUNTER_COUNT,
};
