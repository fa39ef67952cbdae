/* Lowers the sampling rate while the collector costs more than its budget, and raises it again once
 * there is room. One costly moment, such as reading a large binary, changes nothing. */
#pragma once

#include <stdint.h>

#define BUDGET_WINDOW_NS INT64_C(5000000000)

struct budget {
    double limit_percent; /* of all CPUs; 0 for none */
    unsigned full_hz;
    unsigned hz;
    unsigned windows_over;
    double cost_percent; /* in the last window */
};

/* Takes the cost of one window as a share of the host, and returns the rate for the next. */
unsigned budget_review(struct budget *budget, double cost_percent);
