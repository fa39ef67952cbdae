/* The files behind code mappings: each is opened once a stack reaches it, and its rows are shared
 * by every process that maps the same content. Answers come through the symbolizer, so a call may
 * say "not yet"; ask again once it reports progress. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "process/source.h"
#include "symbols/symbolizer.h"
#include "unwind/contents.h"

struct modules;

enum module_state {
    MODULE_OPENING,
    MODULE_READY,
    MODULE_UNREADABLE, /* gone before it could be opened, or no ELF */
    MODULE_ANONYMOUS,  /* shared memory that holds a JIT's code */
};

struct module {
    enum module_state state;
    struct mapped_file *mapped;
    struct symbol_file *file; /* NULL if it could not be opened */
    uint64_t start;           /* of the mapping that led to it */
    uint64_t end;
    int64_t asked_ns; /* when a remote file went to the opener */
    uint64_t file_key;
    /* Since when this module, or others before it, have kept the file open without a break. */
    uint64_t held_since_ns;
    bool is_on_volume; /* its file is open, on another mount than the root */
    bool is_in_use;    /* marked since modules_close_unused_on_volumes() */
    /* Once it is ready: */
    uint64_t bias;      /* from an ELF address to the process's */
    uint64_t rows_bias; /* the same from an unwind row's */
    uint32_t table;     /* the ID under which BPF's maps hold its rows */
    struct content *content;
};

/* `on_answer` is called when rows or symbols have come. */
struct modules *modules_new(struct process_source *source, struct symbolizer *symbolizer,
                            struct walk_maps *maps, void (*on_answer)(void *data), void *data);
void modules_free(struct modules *modules);

/* `mapping` has a file. The module lasts until the next call that closes files. */
struct module *modules_get(struct modules *modules, const struct image *image,
                           const struct mapping *mapping);

/* These take a module that is ready, and return NULL for "not yet". Rows are valid until the next
 * modules_expire(). Symbols are struct elf_symbol, and `patterns` is static. */
const struct row_table *module_rows(struct module *module);
const GArray *module_symbols(struct module *module, const char *const *patterns);

/* Reads the rows and the symbols of a file that nothing maps yet. Returns false for "not yet". */
bool modules_preload(struct modules *modules, struct symbol_file *file,
                     const char *const *patterns);

/* Goes on with the files on NFS or FUSE that have been opened by now. Call it at each drain. */
void modules_take_remote_files(struct modules *modules);

/* Closes the files that no image maps any more, and drops rows that have not been needed lately. */
void modules_expire(struct modules *modules, uint64_t now_ns);

/* To let volumes be unmounted: mark each image whose stacks may still come, then close the rest.
 * modules_get() opens a closed file again. */
bool modules_hold_volumes(const struct modules *modules);
void modules_mark_in_use(const struct image *image);
void modules_close_unused_on_volumes(struct modules *modules);

void modules_report(const struct modules *modules, json_t *status);
