#include "trace/steps.h"

void jk_steps_add_run(struct jk_steps *steps, int64_t previous_ns, const int64_t *time_ns,
                      size_t count)
{
    /* A prime, so that it does not keep time with a logger's own rhythm. */
    enum { STRIDE = 13, SHORTEST_SAMPLED = 20 * STRIDE };
    size_t at = 1;

    jk_steps_add(steps, time_ns[0] - previous_ns);
    for (; count >= SHORTEST_SAMPLED && at + STRIDE <= count; at += STRIDE) {
        int64_t step_ns = time_ns[at] - time_ns[at - 1];

        steps->count[jk_steps_bin(step_ns)] += STRIDE;
        steps->sum_ns[jk_steps_bin(step_ns)] += STRIDE * (uint64_t)step_ns;
    }
    for (; at < count; at++)
        jk_steps_add(steps, time_ns[at] - time_ns[at - 1]);
}

/* Steps that jitter about a bin's edge fall on both sides of it. */
static int64_t mean_around(const struct jk_steps *steps, int middle)
{
    uint64_t count = steps->count[middle], sum_ns = steps->sum_ns[middle];

    for (int bin = middle - 1; bin <= middle + 1; bin += 2) {
        if (bin >= 0 && bin < JK_STEP_BINS) {
            count += steps->count[bin];
            sum_ns += steps->sum_ns[bin];
        }
    }
    return (int64_t)(sum_ns / count);
}

int64_t jk_steps_median_ns(const struct jk_steps *steps)
{
    uint64_t total = 0, below = 0;

    for (int bin = 0; bin < JK_STEP_BINS; bin++)
        total += steps->count[bin];
    for (int bin = 0; bin < JK_STEP_BINS; bin++) {
        below += steps->count[bin];
        if (steps->count[bin] && below * 2 >= total)
            return mean_around(steps, bin);
    }
    return 0;
}
