/* The private fields of a symbol_file. file.c opens it, and file_names.c and file_queries.c query
 * it. */
#pragma once

#include "symbols/debug_files.h"
#include "symbols/namer.h"

struct file_identity {
    uint64_t device, inode, size_bytes, changed_ns, path_hash;
};

/* A file that kills or stalls a worker is next read without its DWARF. If it does so again, it is
 * not read at all. */
enum file_distrust {
    DISTRUST_NONE,
    DISTRUST_DWARF,
    DISTRUST_ALL
};

struct symbol_file {
    struct namer namer;
    struct symbolizer *symbolizer;
    struct file_identity identity;
    size_t references;
    GList idle_link;
    char *path;
    int root_fd; /* only until the search for debug files ends, unless they may be split */
    int parts[PART_COUNT]; /* -1 for those it lacks, and for all while it is idle */
    uint64_t weight_bytes;

    struct file_description description;
    uint64_t debug_id;
    uint64_t key; /* the workers' cache key: a hash of the content of all parts */
    bool described;
    bool held_by_worker;

    /* While its debug files are being searched for, other jobs wait in `deferred`. */
    struct worker_job opening;
    bool is_opening;
    struct candidates candidates;
    struct supplement_link supplement;
    int64_t searched_ns;
    GQueue deferred;

    /* Split DWARF is opened when a worker asks for it, and goes with the next request. */
    bool has_split_debug_file;
    bool owes_split;
    unsigned split_rounds; /* for the present batch of names */
    struct candidates split;
};

extern const struct namer_type file_namer_type;

GHashTable *file_table_new(void);

bool file_may_be_split(const struct symbol_file *file);

/* Looks again for a debug file that it lacks, on the host. */
void file_search_again(struct symbol_file *file);

/* Runs `job` once the search for debug files has ended. */
void file_submit(struct symbol_file *file, struct worker_job *job);

/* Fills in all of a request but its body. Returns false for an unreadable or abandoned file. */
bool file_prepare(struct symbol_file *file, enum request_type type, struct worker_request *request);

/* Takes note of what a reply says about the file. Returns whether to ask again. */
bool file_review(struct symbol_file *file, const struct worker_reply *reply);
