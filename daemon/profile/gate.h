/* Decides which changes between repeated runs are more than their noise.
 *
 * Sampling is the lesser part of that noise. The same work takes more time when a machine is busy,
 * and one run on each side cannot show by how much. So a spread is assumed, and each further run
 * replaces more of it with the spread that was measured. */
#pragma once

#include "profile/changes.h"
#include "profile/reruns.h"

struct gate_settings {
    unsigned runs[2]; /* by whether they are of the baseline */
    double noise;     /* by how much two single runs of the same code may differ: 0.5 is half */
    double threshold; /* the growth that a regression exceeds */
};

struct judgement {
    double growth;     /* over the baseline: 1 is twice as much; infinite for a new function */
    double confidence; /* that it changed in this direction, from 0.5 to 1 */
    bool is_certain;   /* it is beyond the noise */
    bool is_above;     /* the threshold */
    bool took_over;    /* it is new, but others lost about as much */
    bool is_regression;
};

/* `diff` is from reruns_join(), and filtered. Returns a struct judgement for each row of `changes`,
 * and then one for the total. */
GArray *gate_judge(const struct profile *diff, const struct changes *changes,
                   const struct gate_settings *settings);
