/* How a label set is stored: as a JSON object in the `names` dictionary, such as
 * {"bytes":[512,"bytes"],"route":"/cart"}. A number is an array with its unit. So garbage
 * collection and snapshots treat it as any name, and SQL reads it with `labels ->> 'route'`. */
#pragma once

#include "profile/label_set.h"

/* For free(). Of a key that repeats, only the last value is kept. */
char *label_text_write(const struct label_set *set);

/* Returns the union of two stored sets, or NULL. What is not such text counts as empty. */
struct label_set *label_text_read(const char *first, const char *second);
