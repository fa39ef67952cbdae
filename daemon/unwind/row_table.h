/* One file's unwind rows on the host, at four bytes a row. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/walk/rows.h"

struct row_table;

/* `rows` are sorted, and are copied. */
struct row_table *row_table_new(const struct unwind_row *rows, size_t count);
void row_table_free(struct row_table *table);

size_t row_table_bytes(const struct row_table *table);

/* Returns the rule at an ELF address. `next` gets the address up to which it is sure to hold. */
const struct unwind_rule *row_table_find(const struct row_table *table, uint64_t address,
                                         uint64_t *next);
