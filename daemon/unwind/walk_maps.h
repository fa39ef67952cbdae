/* Fills the maps of bpf/stack/lookup.h. Nothing here can fail for the caller: what is missing from
 * a map only makes BPF send a copy of the stack, and is counted. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "bpf/walk/walk.h"
#include "unwind/row_table.h"

struct bpf_object;
struct walk_maps;

/* Call it before the object is loaded, and the rest after. With a NULL `object`, as in a replay,
 * every update is discarded. */
int walk_maps_new(struct bpf_object *object, struct walk_maps **out, struct error *error);
void walk_maps_free(struct walk_maps *maps);

/* Loads the rows around an ELF address unless they are loaded, and evicts the oldest if need be.
 * `table` is the rows' ID: not 0, and never reused for other rows. */
void walk_maps_load_rows(struct walk_maps *maps, uint32_t table, const struct row_table *rows,
                         uint64_t address);
void walk_maps_drop_rows(struct walk_maps *maps, uint32_t table);

/* Replaces a process's ranges, which are sorted and disjoint. Returns their generation. */
uint32_t walk_maps_set_ranges(struct walk_maps *maps, const struct process_key *process,
                              const struct code_range *ranges, size_t count, unsigned interpreters);

void walk_maps_set_runtime(struct walk_maps *maps, const struct process_key *process,
                           enum walk_runtime runtime, const void *data);

void walk_maps_drop_process(struct walk_maps *maps, const struct process_key *process,
                            bool has_runtimes);

/* Adds each map's use and capacity to a JSON object. */
void walk_maps_report(const struct walk_maps *maps, json_t *status);
