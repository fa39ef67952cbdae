/* A stack as the text of its frames, for answers that list stacks in their rows. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

/* Counts its references. */
struct stack_text {
    uint64_t hash;     /* equal for stacks that read the same, so it can be part of a key */
    GPtrArray *frames; /* char *, outermost first */
};

/* Takes over `frames`. */
struct stack_text *stack_text_new(GPtrArray *frames);
struct stack_text *stack_text_ref(struct stack_text *stack);
void stack_text_unref(void *stack);

json_t *stack_text_to_json(const struct stack_text *stack);

/* The innermost few frames on one line, as in "lock < checkout < main". The kernel's are left out
 * unless there are no others. For g_free(). */
char *stack_text_summary(const struct stack_text *stack);
