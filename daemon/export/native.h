/* Builds an INSERT in ClickHouse's Native format, whose columns compress far better than rows.
 *
 * Give the same columns in the same order for each row; the first row defines them. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct native;

struct native *native_new(const char *table);
void native_free(struct native *block);
typedef struct native Native;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Native, native_free)

enum native_type {
    NATIVE_UINT8,
    NATIVE_UINT32,
    NATIVE_UINT64,
    NATIVE_INT64,
    NATIVE_DATETIME,
};

void native_integer(struct native *block, const char *name, enum native_type type, uint64_t value);
void native_text(struct native *block, const char *name, const char *text);
void native_integers(struct native *block, const char *name, const uint64_t *values, size_t count);
void native_texts(struct native *block, const char *name, const GPtrArray *texts);
void native_end_row(struct native *block);

/* Returns the statement with its data, or NULL if there are no rows. */
GBytes *native_finish(const struct native *block);
