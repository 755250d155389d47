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

static inline int64_t covered_between(const struct jk_point *point, const struct jk_point *next)
{
    return point->devices ? next->time_ns - point->time_ns : 0;
}

void jk_distribution_add(struct jk_distribution *distribution, const struct jk_point *points,
                         size_t count)
{
    if (!count)
        return;
    if (!distribution->covered_ns)
        distribution->origin_w = points[count / 2].top_w;

    struct sums sums = { distribution->half_ns, distribution->origin_w, 0, 0 };
    const struct jk_point *point = points, *last = points + count - 1;
    int64_t before_ns = covered_between(&distribution->previous, points), covered_ns = before_ns;

    weigh(&sums, distribution->previous.after_w, before_ns);
    for (; point < last; point++) {
        int64_t after_ns = covered_between(point, point + 1);

        /* Most corners are no jump, but for the merge's rounding, and need one bin only. */
        if (__builtin_expect(fabs(point->after_w - point->before_w) > 1e-7, 0)) {
            weigh(&sums, point->before_w, before_ns);
            before_ns = 0;
        }
        weigh(&sums, point->after_w, before_ns + after_ns);
        covered_ns += after_ns;
        before_ns = after_ns;
    }
    weigh(&sums, last->before_w, before_ns);
    distribution->previous = *last;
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
