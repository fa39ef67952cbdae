/* A reader's state, shared by the files that look things up and answer queries. The first failure
 * of any kind is kept in `sql`, and later look-ups return empty values. */
#pragma once

#include "store/read/reader.h"
#include "store/series/scan.h"

struct verdict {
    unsigned query; /* the query that `selected` was worked out for */
    bool selected;
};

struct known_name {
    const char *text;
    struct verdict verdict;
};

struct known_object {
    struct wait_object *object; /* NULL if the text is none */
    struct verdict verdict;
};

struct known_process {
    struct stored_process process;
    struct verdict verdict;
};

struct known_labels {
    struct label_set *set;
    struct verdict verdict;
};

struct stack_node {
    uint64_t parent; /* always below the stack's own ID */
    uint64_t frame;
};

struct store_reader {
    struct sql sql;
    struct stand_in *stand_in; /* or NULL */
    struct packer packer;
    char *path;
    const char *host; /* NULL until it is needed */
    GStringChunk *strings;
    GHashTable *names; /* these four by ID; each is charged to the budget */
    GHashTable *processes;
    GHashTable *frames;
    GHashTable *objects;
    GHashTable *label_sets;           /* by a hash of their two IDs */
    struct stack_block *stack_blocks; /* a cache of fixed size, made on first use */
    size_t budget_bytes;              /* 0 for none */
    size_t charged_bytes;
    unsigned queries;
    GPtrArray *arrays; /* handed out, and freed on closing */
};

/* Opens a store so that nothing in it or beside it changes, and returns its format. */
int reader_connect(struct sql *sql, const char *path, struct error *error);

/* SIZE_MAX without a budget. */
size_t reader_budget_left(const struct store_reader *reader);
void reader_refuse_over_budget(struct store_reader *reader);

/* Returns an empty array that lives as long as the reader. */
GArray *reader_new_array(struct store_reader *reader, size_t element_bytes);

/* Returns a copy that is valid UTF-8 and lives as long as the reader. */
const char *reader_keep_text(struct store_reader *reader, const char *text);

struct known_name *reader_name(struct store_reader *reader, uint64_t id);
struct known_process *reader_process(struct store_reader *reader, uint64_t id);
struct known_object *reader_object(struct store_reader *reader, uint64_t id);
void known_object_free(void *known);
/* `cells` are a sample's. */
struct known_labels *reader_labels(struct store_reader *reader, const uint64_t *cells);
void known_labels_free(void *known);
const struct frame *reader_frame(struct store_reader *reader, uint64_t id);
struct stack_node reader_stack(struct store_reader *reader, uint64_t id);

/* The columns of `frames` that frame_from_row() takes. Its strings are the statement's. */
#define FRAME_COLUMNS                                                                              \
    "kind, category, tier, flags, line, first_line, offset, name, signature, file, module, "       \
    "build_id"
struct frame frame_from_row(sqlite3_stmt *statement);
