#include "trace/distribution.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

enum { DROPPED_BITS = 52 - JK_BIN_BITS, FIRST_BIN = (1023 + JK_LOWEST_OCTAVE) << JK_BIN_BITS };

/* Rounds to the nearest bin, so that whole numbers of watts up to 4,096 stay exact. */
static inline int64_t bin_of(double power_w)
{
    int64_t bits;

    memcpy(&bits, &power_w, sizeof(bits));

    int64_t bin = (((bits >> (DROPPED_BITS - 1)) + 1) >> 1) - FIRST_BIN;

    if (__builtin_expect((uint64_t)bin >= JK_POWER_BINS, 0))
        return bin < 0 ? 0 : JK_POWER_BINS - 1;
    return bin;
}

static double power_of(int64_t bin)
{
    int64_t bits = (bin + FIRST_BIN) << DROPPED_BITS;
    double power_w;

    memcpy(&power_w, &bits, sizeof(power_w));
    return bin ? power_w : 0;
}

struct sums {
    uint64_t *half_ns;
    double origin_w, sum, sum_of_squares;
};

static inline void weigh(struct sums *sums, double power_w, int64_t half_ns)
{
    double distance_w = power_w - sums->origin_w, moment = distance_w * (double)half_ns;

    sums->half_ns[bin_of(power_w)] += (uint64_t)half_ns;
    sums->sum += moment;
    sums->sum_of_squares += moment * distance_w;
}

void jk_distribution_add(struct jk_distribution *distribution, const struct jk_slice *slices,
                         size_t count)
{
    if (count && !distribution->covered_ns)
        distribution->origin_w = slices[count / 2].high_w;

    struct sums sums = { distribution->half_ns, distribution->origin_w, 0, 0 };
    int64_t covered_ns = 0, before_ns = 0;
    double before_w = 0;

    for (const struct jk_slice *slice = slices; slice < slices + count; slice++) {
        int64_t length_ns = slice->to_ns - slice->from_ns;

        /* Most slices start where the last ended, but for the merge's rounding, and share its bin.
         */
        if (__builtin_expect(fabs(slice->from_w - before_w) > 1e-7, 0)) {
            weigh(&sums, before_w, before_ns);
            before_ns = 0;
        }
        weigh(&sums, slice->from_w, before_ns + length_ns);
        covered_ns += length_ns;
        before_ns = length_ns;
        before_w = slice->to_w;
    }
    weigh(&sums, before_w, before_ns);
    distribution->covered_ns += covered_ns;
    distribution->sum += sums.sum;
    distribution->sum_of_squares += sums.sum_of_squares;
}

void jk_distribution_quantiles(const struct jk_distribution *distribution, const double *shares,
                               double *power_w, size_t count)
{
    double whole = 2 * (double)distribution->covered_ns;
    uint64_t below = 0;
    size_t found = 0;

    for (int64_t bin = 0; bin < JK_POWER_BINS && found < count; bin++) {
        if (!distribution->half_ns[bin])
            continue;
        below += distribution->half_ns[bin];
        while (found < count && (double)below >= shares[found] * whole)
            power_w[found++] = power_of(bin);
    }
    while (found < count)
        power_w[found++] = NAN;
}

double jk_distribution_variance(const struct jk_distribution *distribution)
{
    if (!distribution->covered_ns)
        return NAN;

    double whole = 2 * (double)distribution->covered_ns, offset_w = distribution->sum / whole;

    return fmax(distribution->sum_of_squares / whole - offset_w * offset_w, 0);
}

double jk_distribution_share_above(const struct jk_distribution *distribution, double power_w)
{
    uint64_t above = 0;

    for (int64_t bin = bin_of(power_w) + 1; bin < JK_POWER_BINS; bin++)
        above += distribution->half_ns[bin];
    return distribution->covered_ns ? (double)above / 2 / (double)distribution->covered_ns : NAN;
}
