/* Works out which share of the records behind an answer was lost, and when. */
#pragma once

#include "store/read/reader_state.h"

/* A row as it is stored: see losses.h. Equal names have the same address. */
typedef void store_loss_visitor(void *context, const char *name, uint64_t lost, uint64_t kept);

int store_read_losses(struct store_reader *reader, const struct store_query *query,
                      store_loss_visitor *visit, void *context, struct error *error);

/* Fills in `losses` and the three shares, and appends to `lossy` the spans in which
 * records were lost, in any order. */
void reader_find_losses(struct store_reader *reader, const struct store_query *query,
                        const GArray *plan, struct store_coverage *coverage, GArray *lossy);
