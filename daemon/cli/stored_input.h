/* Reads a store, or a folder of results that has one, as a command's input. */
#pragma once

#include "view/stacks/stacks.h"

/* The answer borrows from the two before it. */
struct stored_input {
    struct store_reader *reader;
    struct selection selection;
    struct stacks *stacks;
};

/* Returns the path of the store that `path` is or holds, for g_free(); or NULL. */
char *stored_input_find(const char *path);

/* Reads the whole store, or as much as a `from` and `to` say. It borrows from `selection`. */
int stored_input_read(const char *store, const struct selection *selection, bool keeps_times,
                      struct stored_input **input, struct error *error);

void stored_input_free(struct stored_input *input);
typedef struct stored_input StoredInput;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredInput, stored_input_free)
