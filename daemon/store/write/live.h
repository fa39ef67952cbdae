/* Keeps living processes and their open waits in memory. After a gap, or when a corrupt store is
 * replaced, they are written again from here. */
#pragma once

#include "store/write/dictionary.h"
#include "store/write/label_interner.h"

struct live {
    struct dictionary *dictionary;
    GHashTable *processes; /* by identity */
    int64_t run;           /* 0 while nothing is to be written */
    int64_t last_wait;
    /* A process that began later than this is either in `processes`, or not in the store. */
    int64_t forgotten_ns;
    bool has_exited;
};

void live_init(struct live *live, struct dictionary *dictionary);
void live_clear(struct live *live);

/* A process's ID. One that is not known gets an entry without a description. */
uint64_t live_process_id(struct live *live, uint64_t identity);

bool live_has(const struct live *live, uint64_t identity);

/* Returns the set of their PIDs, for g_hash_table_unref(). */
GHashTable *live_list_pids(const struct live *live);

/* An exit ends the process's waits, at `earliest_ns` or later. Returns whether this is the news
 * that it was killed for lack of memory. */
bool live_describe(struct live *live, uint64_t identity, const struct store_process *about,
                   int64_t earliest_ns);

void live_wait_begin(struct live *live, const struct store_wait *wait, struct label_ids labels,
                     uint64_t object, int64_t from_ns);
void live_wait_complete(struct live *live, const struct store_wait *known, uint64_t object);
bool live_wait_end(struct live *live, const struct store_thread *thread, enum store_wait_role role,
                   int64_t end_ns);

/* Begins a run: writes the processes that changed since the last, and opens the waits again. */
void live_resume(struct live *live, int64_t run, int64_t now_ns);

/* Ends the run's waits in the store, and with `forget` in memory too. */
void live_suspend(struct live *live, int64_t now_ns, bool forget);

/* Forgets every ID, because the store has been replaced. */
void live_reset(struct live *live);

/* Forgets exited processes, and others if there are too many. The write queue must be empty. */
void live_trim(struct live *live);

void live_mark(const struct live *live, struct gc_bitmap *bitmap);
