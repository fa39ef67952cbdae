/* Finds where a process's threads keep OpenTelemetry's thread context and Polar Signals' custom
 * labels, in any model of thread-local storage. */
#pragma once

#include "bpf/walk/label_source.h"
#include "collect/stacks/address_space.h"

/* Sets those places of `source` that are not known yet. Only with `in_any_library` are all of the
 * process's files opened for that. Returns false while a file is being read. */
bool label_places_find(struct address_space *space, const struct process_memory *memory,
                       bool in_any_library, struct label_source *source);
