/* Small changes that wait, in order, to be written: new dictionary entries, processes, waits and
 * events. A change leaves the journal only once it is committed, so a failed write loses nothing
 * and IDs that were handed out stay good. A journal is a GPtrArray. */
#pragma once

#include "store/file.h"

/* Past this many changes, the writer takes no more that it can do without. */
enum {
    JOURNAL_MAX_CHANGES = 1 << 20
};

GPtrArray *journal_new(void);

/* `statement` must be a constant. Its parameters are the values, then the texts, which end with
 * NULL and are copied. `texts` may be NULL. */
void journal_add(GPtrArray *journal, const char *statement, const int64_t *values, size_t count,
                 const char *const *texts);

/* Commits the oldest changes, as many as one transaction should hold. */
bool journal_write_some(GPtrArray *journal, struct store_file *file);

/* Commits all changes. Returns whether that worked. */
bool journal_write(GPtrArray *journal, struct store_file *file);
