/* The messages between the symbolizer and a symbol worker, over a SOCK_SEQPACKET socket, one
 * request at a time. A request brings every descriptor it needs, so a worker holds only caches and
 * can be replaced at any moment. The reply's body is a sealed memfd, which the client does not
 * trust. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define WORKER_COMMAND "read-files"
#define DOWNLOADER_COMMAND "fetch-debuginfo"

enum {
    PROTOCOL_SOCKET_FD = 0, /* in the child */
    PROTOCOL_MAX_FDS = 8,
    PROTOCOL_MAX_SPLIT_FILES = PROTOCOL_MAX_FDS - 1, /* asked for at once; a package may come too */
    PROTOCOL_MAX_REQUEST_BYTES = 32 * 1024,
    PROTOCOL_MAX_REPLY_BYTES = 128 * 1024 * 1024,
    PROTOCOL_MAX_QUESTIONS = 1024,
    PROTOCOL_MAX_CHAIN = 32,
    PROTOCOL_MAX_NAME_BYTES = 2048,
};

/* "Parts" are the descriptors of enum file_part, as many as the file has. */
enum request_type {
    REQUEST_DESCRIBE,    /* the file → struct file_description */
    REQUEST_CHOOSE,      /* the file, then candidates for its debug file → struct debug_choice */
    REQUEST_ROWS,        /* parts → struct unwind_row[] */
    REQUEST_FIND,        /* parts; patterns → (struct wire_symbol, name)[] */
    REQUEST_NAME,        /* parts; struct question[] → a chain for each */
    REQUEST_NAME_KERNEL, /* kallsyms; struct question[] → a chain for each */
    REQUEST_NAME_JIT,    /* the map; struct question[], oldest first → a chain for each */
    REQUEST_NAME_SCRIPT, /* a source map; struct question[] → a chain for each */
    REQUEST_ADD_SPLIT,   /* candidates for the split DWARF that was last asked for → nothing */
    REQUEST_RELEASE,     /* closes what is open under the key → nothing */
    REQUEST_TYPE_COUNT,
};

enum file_part {
    PART_MAIN,
    PART_DEBUG,
    PART_SUPPLEMENT,
    PART_COUNT
};

enum request_flags {
    REQUEST_WITHOUT_DWARF = 1 << 0,
    REQUEST_JITDUMP = 1 << 1,
    REQUEST_OFFERS_SPLIT = 1 << 2, /* the reply may be REPLY_WANTS_SPLIT */
};

/* The body follows in the same message. Then comes a message of one byte for each descriptor. */
struct request_header {
    uint16_t type;
    uint16_t fd_count;
    uint32_t flags;
    uint64_t key; /* of the worker's cache: it changes whenever the content does */
};

enum reply_flags {
    REPLY_HOLDS_FILE = 1 << 0,  /* the worker keeps something until REQUEST_RELEASE */
    REPLY_PARSED = 1 << 1,      /* its cache did not have the key */
    REPLY_HIDDEN = 1 << 2,      /* kallsyms shows no addresses */
    REPLY_WANTS_SPLIT = 1 << 3, /* the body holds no names, but the paths of .dwo files */
};

struct reply_header {
    int32_t status; /* zero or a negative errno */
    uint32_t flags;
};

struct question {
    uint64_t address;
    uint64_t time_ns; /* jitdump only */
};

enum {
    SOURCE_MAP_COLUMN_SHIFT = 8,
    SOURCE_MAP_LINE_SHIFT = 40,
};

/* The `address` of a question about a script's function. The line and the column count from 1. */
static inline uint64_t source_map_address(uint32_t line, uint32_t column, size_t name_length)
{
    return (uint64_t)line << SOURCE_MAP_LINE_SHIFT | (uint64_t)column << SOURCE_MAP_COLUMN_SHIFT |
           (name_length <= UINT8_MAX ? name_length : 0);
}

/* A chain is this, then for each frame a struct wire_frame, its name and its place, both ended by
 * NUL. The place is a source file, or a kernel module. No frames means no name. */
struct wire_chain {
    uint64_t function_start;
    uint64_t function_end;
    uint64_t count;
};

struct wire_frame {
    uint32_t line;
    uint32_t first_line;
};

struct wire_symbol {
    uint64_t address;
    uint64_t size_bytes;
};

/* Returns a memfd that holds these bytes and can never change, or a negative errno. */
int sealed_memory_new(const void *bytes, size_t size_bytes);
