/* The calls between writer.c and recovery.c: beginning and ending runs, and recovery from failures.
 */
#pragma once

#include "store/write/writer_state.h"

void writer_begin_run(struct store_writer *writer, int64_t now_ns);
void writer_end_run(struct store_writer *writer, enum store_event_kind why, const char *text);

/* Writes the sealed buckets, and with `open_too` the others. Handles and returns a failure. */
int writer_write_out(struct store_writer *writer, bool open_too);

/* Works out the limits on size, and the budget for new stacks, from the state of the disk. */
void writer_update_limits(struct store_writer *writer);

/* Opens the store, or a new one in place of a corrupt one. */
int writer_attach(struct store_writer *writer, struct error *error);

/* Drops what is held if it does not fit although all history has gone. */
void writer_give_up_held(struct store_writer *writer);

/* Handles the connection's failure, if it has one, and returns it. */
int writer_recover(struct store_writer *writer, struct error *error);
