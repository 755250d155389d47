/* The median of a device's steps in time, in fixed memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Eight bins for each doubling, so the median is within 12%, and exact for even steps. */
enum { JK_STEP_BINS = 64 * 8 };

/* Starts zeroed. */
struct jk_steps {
    uint64_t count[JK_STEP_BINS];
    uint64_t sum_ns[JK_STEP_BINS];
};

static inline int jk_steps_bin(int64_t step_ns)
{
    int zeros = __builtin_clzll((uint64_t)step_ns);

    return (63 - zeros) * 8 + (int)((uint64_t)step_ns << zeros >> 60 & 7);
}

/* Steps of no length are repeated times, and say nothing about the sampling period. */
static inline void jk_steps_add(struct jk_steps *steps, int64_t step_ns)
{
    if (step_ns > 0) {
        steps->count[jk_steps_bin(step_ns)]++;
        steps->sum_ns[jk_steps_bin(step_ns)] += (uint64_t)step_ns;
    }
}

/* The steps up to each of these rising times. A long run is sampled. */
void jk_steps_add_run(struct jk_steps *steps, int64_t previous_ns, const int64_t *time_ns,
                      size_t count);
/* 0 without steps. */
int64_t jk_steps_median_ns(const struct jk_steps *steps);
