/* Lets a connection read a store of an older format as if it had been migrated, without changing
 * or copying the file. Temporary views, which live in memory and hide tables of the same name,
 * supply what the migrations would add: new tables are empty, new columns have their defaults, and
 * a table that a migration renames from NAME to NAME_1 has both names. */
#pragma once

#include "store/file/sql.h"

/* A failure is left in `sql`. */
void old_format_adapt(struct sql *sql);
