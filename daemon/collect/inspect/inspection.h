/* What has been found in one process: where its labels are, and a sampler for its tasks. */
#pragma once

#include "collect/inspect/process_context.h"
#include "collect/inspect/task_sampler.h"
#include "runtime/task_readers.h"

/* What all inspections share. */
struct inspecting {
    struct task_sampling sampling;
    int label_map_fd;
    bool wants_tasks;
    unsigned open_count; /* of inspections that keep their process's memory open */
};

struct found_tasks {
    uint64_t progress; /* the reader's */
    struct task_sampler *sampler;
    char *problem; /* why there is no sampler; or NULL */
    bool is_open;
};

/* Begin with zeros, and a reference to the process. */
struct inspection {
    struct process *process;
    struct process_memory *memory; /* NULL while nothing has been found */
    struct process_context context;
    struct label_source labels; /* as BPF has it */
    struct found_tasks tasks[TASK_READERS];
};

/* Reads only the process's context, which needs no file. */
void inspection_read_context(struct inspection *inspection, struct inspecting *shared);

/* Looks for all else that has not been found yet. Returns false while a file is being read. */
bool inspection_search(struct inspection *inspection, struct inspecting *shared);

void inspection_clear(struct inspection *inspection, struct inspecting *shared);

/* Appends an object for each thing that was found. */
void inspection_report(const struct inspection *inspection, json_t *list);
