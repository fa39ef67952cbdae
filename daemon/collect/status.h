/* The collector's part of /api/v1/status. */
#pragma once

#include "collect/cost.h"
#include "collect/ingest.h"
#include "collect/kernel/clocks.h"
#include "collect/kernel/programs.h"

json_t *status_describe(const struct ingest *ingest, const struct cost *cost,
                        struct cost_times times, const struct clocks *clocks, bool paused);
