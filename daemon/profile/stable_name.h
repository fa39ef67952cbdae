/* Takes out of a name the parts that change from one build or release to the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `app.3f2a1b9c.js`, `libssl.so.3` and `releases/20260101` give `app.#.js`, `libssl.so.#` and
 * `releases/#`. For g_free(). */
char *stable_path(const char *path);

/* Drops the numbers that compilers give to lambdas and generated classes, as in `lambda$main$3`
 * and `main.run.func2`. Sets `number` to the last of them, or 0. For g_free(). */
char *stable_function_name(const char *name, uint32_t *number);

/* Whether `inner` is the name that a compiler gives a lambda or a comprehension in `outer`. */
bool function_encloses(const char *outer, const char *inner);
