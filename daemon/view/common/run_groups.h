/* Which short runs `merge_short` joins: those of one program, started by one program, in one
 * cgroup. A script goes by its name, since its executable is the interpreter. */
#pragma once

#include "store/read/reader.h"
#include "view/common/ranking.h"

/* The key's text is the program's name. */
struct row_key run_group_key(const struct store_process *about);

/* A child has its parent's name until it execs, so such runs are forks and no program's starts. */
bool run_group_is_forks(const struct store_process *about);
