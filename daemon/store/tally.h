/* Adds up the rows of a series that have the same keys. A tally is a GLib set of entries. */
#pragma once

#include "store/series.h"

struct tally_entry {
    const struct series *series;
    struct row row; /* only the series' cells are allocated */
};

GHashTable *tally_new(void);
void tally_add(GHashTable *tally, const struct series *series, const struct row *row);

/* Orders entries by their keys. */
int tally_compare(const struct tally_entry *left, const struct tally_entry *right);

/* Returns the rows ordered by their keys, in an array from series_new_rows(). */
GArray *tally_rows(GHashTable *tally, const struct series *series);
