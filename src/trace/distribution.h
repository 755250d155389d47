/* How long the total spent at each power. Each end of a slice stands for half of its time, as in
 * the trapezoid rule. */
#pragma once

#include "trace/slicer.h"

/* A bin is the leading bits of a double: 2,048 for each doubling, from a milliwatt to 275 GW. */
enum { JK_BIN_BITS = 11, JK_LOWEST_OCTAVE = -10, JK_POWER_BINS = 48 << JK_BIN_BITS };

/* The most that a quantile is off by, as a share of its value. */
#define JK_QUANTILE_ERROR (0.5 / (1 << JK_BIN_BITS))

/* Starts zeroed. */
struct jk_distribution {
    int64_t covered_ns;
    /* The sums are of distances from the first power, so that a steady load loses no digits. */
    double origin_w, sum, sum_of_squares;
    uint64_t half_ns[JK_POWER_BINS];
};

void jk_distribution_add(struct jk_distribution *distribution, const struct jk_slice *slices,
                         size_t count);

/* These give NaN when no time is covered. `shares` must ascend. */
void jk_distribution_quantiles(const struct jk_distribution *distribution, const double *shares,
                               double *power_w, size_t count);
double jk_distribution_variance(const struct jk_distribution *distribution);
double jk_distribution_share_above(const struct jk_distribution *distribution, double power_w);
