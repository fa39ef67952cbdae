/* Works out which share of the records behind an answer was lost, and when. */
#pragma once

#include "store/read/reader_state.h"

/* Fills in `losses` and the three shares, and appends to `lossy` the spans in which
 * records were lost, in any order. */
void reader_find_losses(struct store_reader *reader, const struct store_query *query,
                        const GArray *plan, struct store_coverage *coverage, GArray *lossy);
