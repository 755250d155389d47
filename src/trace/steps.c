#include "trace/steps.h"

int64_t jk_steps_median_ns(const struct jk_steps *steps)
{
    uint64_t total = 0, below = 0;

    for (int bin = 0; bin < JK_STEP_BINS; bin++)
        total += steps->count[bin];
    for (int bin = 0; bin < JK_STEP_BINS; bin++) {
        below += steps->count[bin];
        if (steps->count[bin] && below * 2 >= total)
            return steps->sum_ns[bin] / (int64_t)steps->count[bin];
    }
    return 0;
}
