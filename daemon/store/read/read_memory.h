/* Reads processes' sizes, and the times for which their allocations were probed. reader.h says
 * how rows are visited. The selection's threads do not apply to either. */
#pragma once

#include "store/read/reader.h"

/* A copy, which borrows from it, without what selects parts of processes. */
struct selection selection_of_processes(const struct selection *selection);

/* One reading or, in a minute or an hour, the peak of each figure. */
struct stored_memory {
    const struct stored_process *process;
    int64_t from_ns;
    int64_t to_ns;
    struct store_memory memory;
};

typedef void store_memory_visitor(void *context, const struct stored_memory *memory);

int store_read_memory(struct store_reader *reader, const struct store_query *query,
                      store_memory_visitor *visit, void *context, struct error *error);

/* Appends a struct store_span for each time in which any selected process was probed, in order. A
 * minute or an hour knows only for how long, so there the span lies at its start. */
int store_read_probed(struct store_reader *reader, const struct store_query *query, GArray *spans,
                      struct error *error);
