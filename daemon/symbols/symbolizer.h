/* Names and unwind rows for native code, the kernel and JIT maps. Files are parsed in sandboxed
 * symbol workers, and no call here waits for one.
 *
 * Most calls answer from a cache. On a miss they queue the lookup and return NULL: ask again after
 * `on_progress`. Lookups are batched, so ask for every frame of a stack in one pass. Every lookup
 * is answered in the end: a corrupt file, or a worker that dies or stalls, gives unnamed frames.
 * Callbacks run from the event loop, never inside the call that asked. One thread only. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <systemd/sd-event.h>

#include "base/error.h"
#include "profile/frame.h"

struct symbolizer;
struct symbol_file;
struct jit_map;
struct unwind_row;

struct symbolizer_options {
    const char *program;           /* run as the worker; NULL for this executable */
    uid_t uid;                     /* whom workers run as when we are root; 0 for nobody */
    gid_t gid;                     /* likewise */
    const char *debug_directory;   /* NULL for /usr/lib/debug */
    const char *debuginfod_urls;   /* separated by spaces; NULL or empty for no downloads */
    const char *debuginfod_cache;  /* a directory for downloads; needed with `debuginfod_urls` */
    uint64_t debuginfod_max_bytes; /* of that directory; 0 for 1 GiB */
    uint64_t stall_ns;             /* a worker's time limit for one request; 0 for 30 s */
    const char *kallsyms_path;     /* borrowed; NULL for the running kernel's */
};

int symbolizer_new(sd_event *event, const struct symbolizer_options *options,
                   struct symbolizer **out, struct error *error);

/* Release every file and map first. Callbacks that are still due are not called. */
void symbolizer_free(struct symbolizer *symbolizer);

/* Sets the one function that is called whenever answers have arrived; NULL for none. */
void symbolizer_on_progress(struct symbolizer *symbolizer, void (*on_progress)(void *data),
                            void *data);

/* A request to a worker costs far more than one more name in it. After this call, lookups in a file
 * or the kernel, other than the first, are held back until symbolizer_hurry(). */
void symbolizer_gather(struct symbolizer *symbolizer);
void symbolizer_hurry(struct symbolizer *symbolizer);

/* While this stays the same, the chains that were handed out are valid and up to date, but for
 * those of JIT maps. */
uint64_t symbolizer_names_revision(const struct symbolizer *symbolizer);

/* The workers' CPU time up to their last answers, and the part that is spent once for each file. */
void symbolizer_cpu_time(const struct symbolizer *symbolizer, uint64_t *total_ns,
                         uint64_t *first_read_ns);

struct symbolizer_counter {
    const char *name;
    uint64_t value;
};

/* For `status`. Returns false once `index` is past the last counter. */
bool symbolizer_counter(const struct symbolizer *symbolizer, size_t index,
                        struct symbolizer_counter *out);

/* ---- Files ---- */

enum {
    FILE_MAX_SEGMENTS = 16,
    FILE_BUILD_ID_CHARS = 128
};

struct file_segment {
    uint64_t file_offset;
    uint64_t address;
    uint64_t file_bytes;
    uint64_t memory_bytes;
    uint64_t flags; /* PF_R, PF_W, PF_X */
};

struct file_layout {
    uint64_t id;            /* of the content, never 0: copies of a file have the same */
    uint32_t segment_count; /* 0 if the file is no ELF that we can read */
    uint32_t machine;       /* e_machine */
    struct file_segment segments[FILE_MAX_SEGMENTS]; /* PT_LOAD */
    char build_id[FILE_BUILD_ID_CHARS + 1];          /* hexadecimal, or empty */
};

struct file_source {
    int fd;           /* readable; borrowed for the call */
    int root_fd;      /* the process's root, searched for debug files; borrowed; -1 for none */
    const char *path; /* as the process sees it, without " (deleted)"; the frames' module */
};

/* Never fails. An inode that is unchanged gives the same object with one more reference, and what
 * was learnt of it outlives its last reference for a while, so that opening it again is cheap. */
struct symbol_file *symbol_file_open(struct symbolizer *symbolizer,
                                     const struct file_source *source);

/* The vDSO that the kernel gives to every process of our own architecture. */
struct symbol_file *symbol_file_open_vdso(struct symbolizer *symbolizer);

struct symbol_file *symbol_file_ref(struct symbol_file *file);

/* The last reference closes every descriptor of the file, in the workers too. */
void symbol_file_unref(struct symbol_file *file);

/* Whether it is the file of a mapping's device and inode, unchanged since it was opened. On btrfs,
 * whose snapshots share those numbers, stat() gives another device, so this is never true. */
bool symbol_file_is_still(const struct symbol_file *file, uint64_t device, uint64_t inode);

/* NULL until it is known. It then stays the same, and valid as long as the file. */
const struct file_layout *symbol_file_layout(const struct symbol_file *file);

/* What to add to an ELF address to get the process's, given an executable mapping of the file at
 * `start`, from `file_offset`. Returns false if no executable segment lies in that mapping. */
bool file_layout_bias(const struct file_layout *layout, uint64_t start, uint64_t length_bytes,
                      uint64_t file_offset, uint64_t *bias);

/* `rows` are validated and sorted, and valid only during the call; there are none for a file that
 * cannot be read. They are not cached: keep them under the layout's `id`. */
typedef void symbol_rows_fn(struct symbol_file *file, const struct unwind_row *rows, size_t count,
                            void *data);
void symbol_file_rows(struct symbol_file *file, symbol_rows_fn *done, void *data);

struct elf_symbol {
    const char *name; /* as in the file: mangled, without a version */
    uint64_t address; /* ELF address; for a thread-local, its offset in the TLS block */
    uint64_t size_bytes;
};

/* A USDT probe is found as the symbol "usdt:PROVIDER:NAME", whose size counts its arguments. */
#define USDT_SYMBOL_PREFIX "usdt:"
/* A string among the constants is found as "text:STRING". That reads them all. */
#define TEXT_SYMBOL_PREFIX "text:"
/* A section is found as "section:NAME". */
#define SECTION_SYMBOL_PREFIX "section:"

/* "tls:NAME" finds how a thread-local variable is reached. The size is one of these. */
#define TLS_SYMBOL_PREFIX "tls:"
enum tls_access {
    TLS_LOCAL_EXEC,   /* the address is the offset from the thread pointer */
    TLS_INITIAL_EXEC, /* for the rest, it is that of the words which the loader fills in */
    TLS_GLOBAL_DYNAMIC,
    TLS_DESCRIPTOR,
};

/* In a 64-bit Go program, stripped or not, this finds "go:allgs", "go:mbuckets" and
 * "go:MemProfileRate", perhaps with false ones beside them. It also finds "go:minor", and
 * "go:g.FIELD" for each field of a g: their addresses are the release's number and the field's
 * offset. */
#define GO_SYMBOLS "go:*"

/* Finds defined symbols in .dynsym, .symtab and the debug file. `patterns` ends with NULL and is
 * copied; one that ends in `*` is a prefix. `symbols` is valid only during the call. */
typedef void symbol_find_fn(struct symbol_file *file, const struct elf_symbol *symbols,
                            size_t count, void *data);
void symbol_file_find(struct symbol_file *file, const char *const *patterns, symbol_find_fn *done,
                      void *data);

/* A pending rows or find request holds a reference to its file, and calls back exactly once,
 * unless this is called with its `data`. */
void symbolizer_cancel(struct symbolizer *symbolizer, const void *data);

/* ---- Names ---- */

/* What one address stands for. It is valid until control returns to the event loop. */
struct frame_chain {
    uint64_t function_start; /* from the symbol, else from the FDE; both are 0 if unknown */
    uint64_t function_end;
    size_t count;                 /* at least 1 */
    const struct frame *frames[]; /* finished; the function, then what is inlined in it */
};

/* `address` is an ELF address. Subtract 1 from a return address first, here and below. An
 * address in writable data gets the name of its variable. */
const struct frame_chain *symbol_file_name(struct symbol_file *file, uint64_t address);

const struct frame_chain *symbolizer_name_kernel(struct symbolizer *symbolizer, uint64_t address);

/* Says which BPF programs are ours, or NULL for none. They are in the stack of every wait and stay
 * loaded, so their frames need not trigger a check for a changed kallsyms. */
struct bpf_object;
void symbolizer_own_programs(struct symbolizer *symbolizer, const struct bpf_object *object);

/* ---- Perf maps and jitdump ---- */

struct jit_source {
    int root_fd;         /* the process's root; borrowed for the call */
    pid_t namespace_pid; /* the PID that the process knows itself by */
    uid_t uid;           /* its effective user, in our user namespace */
    int64_t started_ns;  /* Unix time: a map last written before it is an earlier process's */
};

/* Follows the process's /tmp/perf-PID.map, which need not exist yet. Open it at the first sample
 * in anonymous code. */
struct jit_map *jit_map_open(struct symbolizer *symbolizer, const struct jit_source *source);

/* Reads this jitdump instead: a runtime announces one by mapping a file named jit-PID.dump as
 * executable. `fd` is borrowed for the call. */
void jit_map_use_dump(struct jit_map *map, int fd);

void jit_map_free(struct jit_map *map);

/* `sample_ns` is CLOCK_MONOTONIC. Code that no entry covers is one unnamed frame, "[anonymous]". */
const struct frame_chain *jit_map_name(struct jit_map *map, uint64_t address, uint64_t sample_ns);

/* Gives a minified JavaScript function the name and the place that the source map beside its script
 * has for it, if there is one. Returns false until that is known. The frame is left unfinished, and
 * its strings last as a chain does. */
bool jit_map_original(struct jit_map *map, struct frame *frame);
