/* An image is one program in one process, from its fork or exec to its exit or next exec. It holds
 * the code mappings, current and recent, so that a sample is read against the mappings of its own
 * time. Perf reports no unmapping, so a mapping lasts until another takes its place. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "process/procfs.h"

enum {
    IMAGE_ANCESTORS = 6,
    IMAGE_MAX_MAPPINGS = 16384,
    IMAGE_MAX_RETIRED = 512
};

#define VDSO_PATH "[vdso]"

struct module;

/* One call of mmap on a file. A fork shares it. */
struct mapped_file {
    unsigned references;
    uint64_t device;
    uint64_t inode;
    uint64_t mapped_ns;    /* CLOCK_MONOTONIC; 0 if that was before we looked */
    uint64_t base;         /* where the file's first byte would lie */
    struct module *module; /* set by unwind/modules.c */
    char path[];           /* without " (deleted)" */
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t since_ns;
    uint64_t until_ns;
    struct mapped_file *file; /* NULL for anonymous memory */
    uint32_t revision;        /* the image's revision when this was added */
    bool replaces;            /* other code lay here before */
};

struct image {
    unsigned references;
    pid_t pid;
    pid_t ancestors[IMAGE_ANCESTORS]; /* the parent first; 0 where unknown */
    uint64_t begun_ns;                /* 0 if that was before we looked */
    uint64_t ended_ns;                /* 0 while it runs */
    uint32_t revision;                /* rises with each change of the mappings */
    GArray *mappings;                 /* struct mapping, disjoint and sorted */
    GArray *retired;                  /* those that were replaced, oldest first */
    char *name;                       /* NULL until known */
    char *parent_name;                /* at the fork; NULL if that was not seen */
    char *exe;

    /* The rest is private to the process table. */
    bool complete;     /* no mapping was missed */
    bool may_be_stale; /* an exec or a new name may have been missed too */
    bool was_forked;   /* it began with a fork, not an exec */
    bool leader_exited;
    uint64_t last_exit_ns;
    uint64_t last_event_ns;
    struct image *donor;     /* an ancestor that has the mappings which this one lacks */
    struct image *previous;  /* what had the PID before */
    struct process *process; /* once it has been asked for */
};

struct mapped_file *mapped_file_ref(struct mapped_file *file);
void mapped_file_unref(struct mapped_file *file);

struct image *image_new(pid_t pid, uint64_t begun_ns);
struct image *image_ref(struct image *image);
void image_unref(struct image *image);

/* Records a new mapping, which retires what it overlaps. */
void image_map(struct image *image, const struct procfs_mapping *mapping, uint64_t time_ns);

/* Records a mapping that /proc shows at `time_ns`, unless it is known. */
void image_confirm(struct image *image, const struct procfs_mapping *mapping, uint64_t time_ns);

/* Takes the name, the program and those mappings of `source` that overlap none of its own. */
void image_inherit(struct image *image, const struct image *source);

/* Returns the mapping that held `address` at `time_ns`, valid until the next change; or NULL. */
const struct mapping *image_find(const struct image *image, uint64_t address, uint64_t time_ns);

void image_forget_retired(struct image *image, uint64_t before_ns);

/* Returns the length of `path` without the kernel's mark of a deleted file. */
size_t image_path_length(const char *path);
