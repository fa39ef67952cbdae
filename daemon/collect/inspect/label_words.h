/* Turns the labels that came with a stack into a set. */
#pragma once

#include "collect/inspect/process_context.h"
#include "profile/label_set.h"

/* Takes words as in bpf/walk/label_source.h, and adds the labels of the process's context, which it
 * refreshes if a key is unknown. `memory` may be NULL. Returns a set for g_free(), or NULL. Sets
 * `*is_partial` if a label was cut or left out. */
struct label_set *label_words_read(const uint64_t *words, size_t count,
                                   struct process_context *context,
                                   const struct process_memory *memory, bool *is_partial);
