/* Adds up the rows of a series that have the same keys. An aggregate is a GLib set of entries. */
#pragma once

#include "store/series/series.h"

struct aggregate_entry {
    const struct series *series;
    struct row row; /* only the series' cells are allocated */
};

GHashTable *aggregate_new(void);
void aggregate_add(GHashTable *aggregate, const struct series *series, const struct row *row);

/* Orders entries by their keys. */
int aggregate_compare(const struct aggregate_entry *left, const struct aggregate_entry *right);

/* Returns the rows ordered by their keys, in an array from series_new_rows(). */
GArray *aggregate_rows(GHashTable *aggregate, const struct series *series);
