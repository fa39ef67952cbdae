/* The store's formats: the numbered migrations of schema/, and how a store is told from any other
 * file. A store's format is its `user_version`. */
#pragma once

#include "store/file/sql.h"

#define SCHEMA_APPLICATION_ID 0x50494c4f /* "PILO" */

struct schema {
    const char *const *migrations; /* the first makes format 1 of an empty file */
    int format;                    /* how many there are */
};

extern const struct schema store_schema;

/* Returns the format of a file with this header, or refuses it with -EINVAL or -EPROTO. */
int schema_judge(const struct schema *schema, const char *path, int64_t application_id,
                 int64_t format, struct error *error);

/* The same for an open database. */
int schema_identify(const struct schema *schema, struct sql *sql, const char *path,
                    struct error *error);

/* Brings an empty database or an old store up to date, in one transaction. */
void schema_migrate(const struct schema *schema, struct sql *sql);
