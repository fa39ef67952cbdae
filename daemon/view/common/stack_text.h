/* A stack as the text of its frames, for answers that list stacks in their rows. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

/* Counts its references. */
struct stack_text {
    uint64_t hash;     /* equal for stacks that read the same, so it can be part of a key */
    GPtrArray *frames; /* char *, outermost first */
    guint own_depth;   /* of the innermost frame of the program's own code, from 1; or 0 */
};

/* Takes over `frames`. */
struct stack_text *stack_text_new(GPtrArray *frames);
struct stack_text *stack_text_ref(struct stack_text *stack);
void stack_text_unref(void *stack);

json_t *stack_text_to_json(const struct stack_text *stack);

/* Adds `stack` and `function` to an object, and returns it. */
json_t *stack_text_add_json(const struct stack_text *stack, json_t *json);

/* The innermost frame of the program's own code, or "". */
const char *stack_text_function(const struct stack_text *stack);

/* The innermost few frames on one line, as in "lock < checkout < main". The kernel's are left out
 * unless there are no others, and so are libraries' where they would crowd out the program's own.
 * For g_free(). */
char *stack_text_summary(const struct stack_text *stack);
