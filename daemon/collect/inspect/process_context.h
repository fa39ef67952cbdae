/* OpenTelemetry's process context (OTEP 4719): what an SDK publishes of its service, and the keys
 * of its threads' attributes (OTEP 4947). */
#pragma once

#include <glib.h>

#include "process/memory.h"

/* All zero is an empty one. Its texts are valid UTF-8. */
struct process_context {
    uint64_t address; /* of the header; 0 if none has been found */
    uint64_t published_ns;
    GPtrArray *resource;    /* keys and values, alternating; or NULL */
    GPtrArray *thread_keys; /* by index; or NULL */
    bool has_thread_records;
};

/* Searches the process's mappings for the header, unless it is known, and reads what is new. */
void process_context_find(struct process_context *context, const struct process_memory *memory,
                          pid_t pid);

/* Reads the payload if it has changed. What was known stays while a writer is at work. */
void process_context_refresh(struct process_context *context, const struct process_memory *memory);

/* Replaces what is known with a ProcessContext message. */
void process_context_parse(struct process_context *context, const void *payload, size_t size_bytes);

void process_context_clear(struct process_context *context);
