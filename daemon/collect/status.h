/* The collector's part of /api/v1/status. */
#pragma once

#include "collect/budget.h"
#include "collect/ingest.h"
#include "collect/kernel/clocks.h"
#include "collect/kernel/programs.h"

json_t *status_describe(const struct ingest *ingest, const struct programs *programs,
                        const struct budget *budget, const struct clocks *clocks, bool paused);
