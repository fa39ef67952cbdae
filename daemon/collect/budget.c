/* Picks the sampling rate from the last window's cost, taking cost to be in proportion to rate.
 * Part of the cost is fixed, and no rate would remove it, so the rate has a floor. */
#include "collect/budget.h"

#include <glib.h>

#define WINDOWS_TO_ACT 2
#define TARGET_SHARE 0.8
#define RAISE_BELOW_SHARE 0.5
#define LOWEST_HZ 7

unsigned budget_review(struct budget *budget, double cost_percent)
{
    double share = budget->limit_percent > 0 ? cost_percent / budget->limit_percent : 0;
    double factor = 1;

    budget->cost_percent = cost_percent;
    budget->windows_over = share > 1 ? budget->windows_over + 1 : 0;
    if (budget->windows_over >= WINDOWS_TO_ACT)
        factor = MAX(TARGET_SHARE / share, 0.25);
    else if (share < RAISE_BELOW_SHARE)
        factor = share > TARGET_SHARE / 2 ? TARGET_SHARE / share : 2;
    if (factor != 1) {
        /* An odd rate does not keep step with a program's timers. */
        unsigned hz = (unsigned)(budget->hz * factor) | 1;

        budget->hz = MIN(MAX(hz, LOWEST_HZ), budget->full_hz);
    }
    return budget->hz;
}
