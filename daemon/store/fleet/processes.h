/* The columns that tell a fleet's processes apart, and the process that a row's values make. */
#pragma once

#include "store/fleet/sums.h"

/* Adds those keys. They are the same in every query of one reader. */
void processes_add_keys(struct fleet *fleet, struct sums *sums);

/* Takes their columns from a row. */
struct stored_process *processes_take(struct fleet_rows *rows);

/* A process that is known only by its service. */
struct stored_process *processes_find_service(struct fleet *fleet, const char *service);

/* Whether the reader keeps processes apart by something that roll-ups of samples lack. */
bool processes_need_batches(const struct fleet *fleet);
