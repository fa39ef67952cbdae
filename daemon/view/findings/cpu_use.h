/* What a program's CPU samples were spent on: code, the kernel or collection, and in which
 * functions. */
#pragma once

#include "profile/profile.h"

enum cpu_part {
    CPU_CODE,
    CPU_KERNEL,
    CPU_GC,
    CPU_PARTS
};

enum {
    CPU_ALL_PARTS = (1 << CPU_PARTS) - 1,
    HOT_PATH_CALLERS = 3,
};

struct cpu_use {
    const struct profile *profile;
    /* These three are by stack. */
    const char **programs; /* the name of its process */
    uint8_t *parts;        /* enum cpu_part */
    uint32_t *owners;      /* see profile_owners() */
};

/* Each frame is that of its function's hottest line, and may be NULL. */
struct hot_path {
    double samples;
    /* The innermost own function under which two thirds of the time are spent. */
    const struct frame *function;
    double share;
    const struct frame *callers[HOT_PATH_CALLERS]; /* own ones, from the nearest */
    const struct frame *callee; /* a library's or the kernel's, which has as much */
    const struct frame *inner;  /* the innermost own one that has a fifth */
    double inner_share;
    /* The function that has most time, when each stack goes to its innermost own one. */
    const struct frame *leader;
    double leader_share;
};

void cpu_use_init(struct cpu_use *use, const struct profile *profile);
void cpu_use_clear(struct cpu_use *use);

/* `program` is NULL for all, and `parts` a mask of 1 << enum cpu_part. */
struct hot_path cpu_use_hot_path(const struct cpu_use *use, const char *program, unsigned parts);

/* "80% of its CPU time is in f (a.c:3), which calls memcpy, under g < h.", or NULL. For g_free().
 */
char *hot_path_text(const struct hot_path *path, const char *whole);

/* The function to look at, of those that hot_path_text() names; or NULL. */
const struct frame *hot_path_subject(const struct hot_path *path);
