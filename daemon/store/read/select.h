/* Applies a selection's range, processes and threads to the series of a store. */
#pragma once

#include "store/read/reader_state.h"

typedef void selected_visitor(void *context, const struct stored_thread *thread,
                              const struct row *row);

struct selector {
    struct store_reader *reader;
    const struct selection *selection;
    const struct selection *also; /* whose processes are selected too; or NULL */
    const struct store_query *asked;
    unsigned query;
    GArray *plan;                /* struct slice */
    GHashTable *busy_threads;    /* NULL unless idle ones are hidden */
    GHashTable *container_names; /* those that could begin an ID; NULL until needed */
    /* Neighbouring rows mostly have the same process and name, so the last ones are kept. */
    struct known_process *process;
    struct known_name *name;
    uint64_t name_id;
    selected_visitor *visit;
    void *context;
};

/* The slices that answer a query. */
GArray *reader_plan(struct store_reader *reader, const struct store_query *query,
                    bool needs_stacks);

/* A failure is left in the reader's connection. */
void selector_init(struct selector *selector, struct store_reader *reader,
                   const struct store_query *query, bool needs_stacks);
void selector_clear(struct selector *selector);
typedef struct selector Selector;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selector, selector_clear)

/* Returns whether the thread in a row's first cells is selected, and if so sets `thread`. */
bool selector_takes(struct selector *selector, const uint64_t *cells, struct stored_thread *thread);

/* The same for the labels in a sample's cells. */
bool selector_takes_labels(struct selector *selector, const uint64_t *cells,
                           const struct label_set **labels);

/* The same for the object and the purpose of a wait. `id` is 0 if it has no object. */
bool selector_takes_object(struct selector *selector, uint64_t id, uint64_t purpose,
                           const struct wait_object **object);

/* Returns a scan, for scan_slice() and scan_waits(), that visits only what is selected. */
struct scan selector_scan(struct selector *selector, enum series_id series, selected_visitor *visit,
                          void *context);

/* Runs such a scan over the whole range or, for a level, at its end. */
void selector_run(struct selector *selector, const struct scan *scan);
void selector_run_level(struct selector *selector, const struct scan *scan);

/* Whether a wait has a state and a reason that are selected. */
bool selection_takes_wait(const struct selection *selection, uint64_t state, uint64_t reason);

/* A step that gives single samples for a range under an hour, and about 60 slices for more. */
static inline int64_t detail_for(const struct selection *selection)
{
    return MAX(selection->to_ns / 60 - selection->from_ns / 60, 1);
}
