#include "trace/period.h"

#include <math.h>

#include "base/memory.h"

enum { FEWEST_CYCLES = 4, MOST_LINES = 256, HIGHEST_HARMONIC = 12 };

/* Weaker lines dominate nothing: a share of the load's variance, and of its mean. */
static const double least_variance_share = 0.005, least_amplitude_share = 0.0005;

struct line {
    double frequency_hz;
    double variance_w2;
    bool certain;
};

/* Whether most of the bins from `first` to `last` are under `ceiling`. */
static bool mostly_under(const struct jk_welch *welch, double first, double last, double ceiling)
{
    int balance = 0;

    for (size_t bin = (size_t)fmax(ceil(first), 1); (double)bin <= last && bin < JK_WELCH_BINS;
         bin++)
        balance += welch->power[bin] < ceiling ? 1 : -1;
    return balance >= 0;
}

/* Each side is judged alone, so that the flank of a slow trend does not pass for a line. */
static bool stands_clear(const struct jk_welch *welch, size_t bin, double factor)
{
    double cycle = jk_welch_resolution(welch), at = (double)bin, reach = fmax(at / 2, 10 * cycle);
    double ceiling = welch->power[bin] / factor;

    return mostly_under(welch, fmax(at - reach, cycle / 2), at - 2 * cycle, ceiling) &&
           mostly_under(welch, at + 2 * cycle, at + reach, ceiling);
}

/* How far above its surroundings noise alone hardly ever rises. Averaging steadies it. */
static double noise_factor(const struct jk_welch *welch)
{
    double averages = jk_welch_averages(welch);

    return 2 + 8 / sqrt(averages) + 30 / averages;
}

/* The Hann window's main lobe is two cycles wide on each side. False unless `bin` is its top. */
static bool measure_lobe(const struct jk_band *band, size_t bin, struct line *line)
{
    size_t reach = (size_t)lrint(2 * jk_welch_resolution(band->welch));
    double variance_w2 = 0, moment = 0;

    for (size_t i = bin - JK_MIN(reach, bin); i <= bin + reach && i < JK_WELCH_BINS; i++) {
        if (band->welch->power[i] > band->welch->power[bin])
            return false;
        variance_w2 += jk_welch_variance(band->welch, i);
        moment += jk_welch_variance(band->welch, i) * (double)i;
    }
    *line = (struct line){ moment / variance_w2 * band->bin_hz, variance_w2, false };
    return true;
}

static size_t find_lines(const struct jk_band *band, double least_w2, struct line *lines,
                         size_t room)
{
    const struct jk_welch *welch = band->welch;
    double cycle = jk_welch_resolution(welch);
    size_t count = 0;

    /* Bands overlap by a bin here, so that a line on their border is not lost. */
    for (size_t bin = band->first - 1; bin <= band->end && count < room; bin++) {
        struct line *line = &lines[count];

        if (!measure_lobe(band, bin, line) || !(line->variance_w2 > least_w2))
            continue;
        line->certain = (double)bin >= (FEWEST_CYCLES - 0.25) * cycle &&
                        stands_clear(welch, bin, noise_factor(welch));
        count++;
    }
    return count;
}

static bool is_harmonic(const struct line *line, const struct line *fundamental)
{
    double ratio = line->frequency_hz / fundamental->frequency_hz, whole = rint(ratio);

    return whole >= 2 && whole <= HIGHEST_HARMONIC && fabs(ratio - whole) < 0.1;
}

struct jk_period jk_period_find(const struct jk_band *bands, size_t count, double mean_w,
                                double variance_w2)
{
    double least_amplitude_w = least_amplitude_share * mean_w;
    double least_w2 =
        fmax(least_variance_share * variance_w2, least_amplitude_w * least_amplitude_w / 2);
    struct line lines[MOST_LINES];
    const struct line *strongest = NULL;
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += find_lines(&bands[i], least_w2, lines + found, MOST_LINES - found);
    for (size_t i = 0; i < found; i++)
        if (lines[i].certain && (!strongest || lines[i].variance_w2 > strongest->variance_w2))
            strongest = &lines[i];

    /* Short pulses have harmonics as strong as their fundamental. And if the fundamental is the
     * stronger but has too few cycles to be certain, its harmonic must not be reported instead. */
    const struct line *chosen = strongest;

    for (size_t i = 0; strongest && chosen == strongest && i < found; i++)
        if (is_harmonic(strongest, &lines[i]) &&
            lines[i].variance_w2 > strongest->variance_w2 * (lines[i].certain ? 0.5 : 1))
            chosen = &lines[i];
    if (!chosen || !chosen->certain)
        return (struct jk_period){ NAN, NAN };
    return (struct jk_period){ 1 / chosen->frequency_hz, sqrt(2 * chosen->variance_w2) };
}
