/* The collector's part of /api/v1/status. */
#pragma once

#include "collect/budget.h"
#include "collect/clocks.h"
#include "collect/intake.h"

json_t *status_describe(const struct intake *intake, const struct budget *budget,
                        const struct clocks *clocks, bool paused);
