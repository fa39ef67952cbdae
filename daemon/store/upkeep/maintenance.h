/* The jobs of store_writer_maintain(). Each step is short, and leaves the store consistent if the
 * process dies after it. A failure is left in the writer's connection. */
#pragma once

#include "store/write/writer_state.h"

/* Does one step of the job that is under way, or begins the most urgent. Returns whether there was
 * anything to do. */
bool maintenance_step(struct store_writer *writer);

/* Abandons any roll-up or garbage collection that is under way. */
void maintenance_cancel(struct store_writer *writer);

/* Begins to roll the oldest slices of the tier below into one of `tier`, if its time is over or,
 * with `early`, if there are any. Returns whether it began. */
bool rollup_begin(struct store_writer *writer, enum slice_tier tier, bool early);
void rollup_step(struct store_writer *writer);
void rollup_free(struct rollup *rollup);

/* The slice that is being made. */
const struct slice *rollup_slice(const struct rollup *rollup);

/* Each of these returns whether it had anything to do. */
bool expire_hidden(struct store_writer *writer);
bool expire_by_age(struct store_writer *writer);
bool expire_by_size(struct store_writer *writer);
bool expire_for_disk(struct store_writer *writer);
bool expire_beside_rollup(struct store_writer *writer);
bool expire_waits_and_events(struct store_writer *writer);

/* Begins to remove the dictionary entries that nothing uses, if enough history has expired. */
bool gc_begin(struct store_writer *writer);
/* The same as soon as anything has expired since the last. */
bool gc_begin_early(struct store_writer *writer);
bool gc_could_make_room(struct store_writer *writer);

/* Begins at once. The write queue must be empty. */
void gc_start(struct store_writer *writer);
void gc_step(struct store_writer *writer);
void gc_cancel(struct store_writer *writer);
