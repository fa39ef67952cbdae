/* Writes a store. One thread of one process does so; any number of others may read meanwhile.
 *
 * Order of calls: open; start; then records in any order, with flush, seal and maintain among
 * them; stop, after which start may come again; close. Times are Unix nanoseconds, and buckets
 * begin at multiples of `bucket_ns`. Arguments need to be valid only during a call.
 *
 * Recording only touches memory and cannot fail. When a write fails, the writer holds what it has
 * and tries again whenever maintenance has nothing more to do. Once it holds too much it drops new
 * records, counts them and marks a gap. It logs each change of health itself. */
#pragma once

#include <glib.h>
#include <stddef.h>

#include "base/error.h"
#include "store/file/limits.h"
#include "store/write/options.h"
#include "store/write/record.h"

/* Refuses, and leaves untouched, a store in use (-EBUSY), a newer format (-EPROTO) and a file that
 * is no store (-EINVAL). Migrates an older format, and sets a corrupt store aside. */
int store_writer_open(const struct store_options *options, struct store_writer **writer,
                      struct error *error);

/* Writes nothing more: call store_writer_stop() first. */
void store_writer_close(struct store_writer *writer);

typedef struct store_writer StoreWriter;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoreWriter, store_writer_close)

/* Begins an unbroken run of collection, sampling at `hz`. */
void store_writer_start(struct store_writer *writer, int64_t now_ns, unsigned hz);

/* Ends the run and every open wait at `now_ns`, and seals everything. Time until the next start is
 * a gap, for the reason `why`. When the wall clock steps, either way, stop by the old clock and
 * start by the new: nothing is overwritten, and time that comes twice holds both runs. */
int store_writer_stop(struct store_writer *writer, int64_t now_ns, enum store_event_kind why);

/* Makes all that was recorded visible to readers, as collected up to `now_ns`. Seals nothing. */
int store_writer_flush(struct store_writer *writer, int64_t now_ns);

/* Writes the buckets that end at or before `complete_ns` for good, and moves the watermark past
 * them. It costs nothing if there are none, so call it after every drain. A later record from
 * before the watermark is moved up to it, which keeps totals, and is counted as late. */
int store_writer_seal(struct store_writer *writer, int64_t complete_ns);

/* Does a few milliseconds of roll-up, expiry or clean-up. Returns true if there is more to do: then
 * call it again as soon as the rings are drained, and otherwise about once a second. */
bool store_writer_maintain(struct store_writer *writer);

/* Whether a process with this PID runs, and began no later than `started_ns`. */
typedef bool store_alive_fn(void *context, uint32_t pid, int64_t started_ns);

/* Marks as exited the processes of earlier runs that are gone, at the end of the last run. Call it
 * once after the first start, when the processes in scope have been described. */
void store_writer_end_vanished(struct store_writer *writer, store_alive_fn *is_alive,
                               void *context);

void store_writer_status(struct store_writer *writer, struct store_status *status);
