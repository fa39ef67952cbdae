/* Under `group=service`, `host` or `pod`: which of them a function's self weight is in. */
#pragma once

#include "view/stacks/stacks.h"

/* `rows` are struct function_row. Gives the first objects of `functions` their `groups`. */
void groups_add_json(const struct stacks *stacks, const GArray *rows, json_t *functions);

/* The same in words, such as "cart 80%, report 20%", for up to `count` rows. */
GPtrArray *groups_describe(const struct stacks *stacks, const GArray *rows, guint count);
