/* The queue of small SQL statements that are yet to be run: new dictionary entries, processes,
 * waits and events. A change leaves the queue only once it is committed, so a failed write loses
 * nothing and IDs that were handed out stay valid. A queue is a GPtrArray. */
#pragma once

#include "store/file/file.h"

/* Past this many changes, the writer queues no more names, stacks or events. */
enum {
    WRITE_QUEUE_MAX_CHANGES = 1 << 20
};

GPtrArray *write_queue_new(void);

/* `statement` must be a constant. Its parameters are the values, then the texts, which end with
 * NULL and are copied. `texts` may be NULL. */
void write_queue_add(GPtrArray *write_queue, const char *statement, const int64_t *values,
                     size_t count, const char *const *texts);

/* Commits the oldest changes, as many as one transaction should hold. */
bool write_queue_write_some(GPtrArray *write_queue, struct store_file *file);

/* Commits all changes. Returns whether that worked. */
bool write_queue_write(GPtrArray *write_queue, struct store_file *file);
