#include "trace/welch.h"

#include <math.h>
#include <string.h>

/* After each run of this many transforms, twice as many segments are passed over. The work then
 * grows with the logarithm of the trace's length. */
enum { TRANSFORMS_AT_A_STRIDE = 16 };
enum { SHORTEST_SEGMENT = 24 };

struct phasor {
    double re, im;
};

static inline struct phasor times(struct phasor a, struct phasor b)
{
    return (struct phasor){ a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re };
}

static struct phasor turn_of(double cycles)
{
    return (struct phasor){ cos(2 * M_PI * cycles), -sin(2 * M_PI * cycles) };
}

/* Radix 2, decimated in frequency, so the result is in bit-reversed order. */
static void transform(struct phasor *values)
{
    struct phasor turns[JK_SEGMENT / 2] = { { 1, 0 } };

    for (size_t known = 1; known < JK_SEGMENT / 2; known *= 2) {
        struct phasor step = turn_of((double)known / JK_SEGMENT);

        for (size_t i = 0; i < known; i++)
            turns[known + i] = times(turns[i], step);
    }
    for (size_t half = JK_SEGMENT / 2, stride = 1; half; half /= 2, stride *= 2) {
        for (struct phasor *low = values; low < values + JK_SEGMENT; low += 2 * half) {
            for (size_t i = 0; i < half; i++) {
                struct phasor a = low[i], b = low[i + half];

                low[i] = (struct phasor){ a.re + b.re, a.im + b.im };
                low[i + half] =
                    times((struct phasor){ a.re - b.re, a.im - b.im }, turns[i * stride]);
            }
        }
    }
}

static size_t next_reversed(size_t reversed)
{
    size_t bit = JK_SEGMENT / 2;

    for (; reversed & bit; bit /= 2)
        reversed ^= bit;
    return reversed | bit;
}

/* Takes off the least-squares line and applies the window. Returns the window's sum of squares. */
static double taper(const double *values, size_t count, struct phasor *out)
{
    double length = (double)count, centre = (length - 1) / 2, mean = 0, slope = 0, squares = 0;
    struct phasor angle = { 1, 0 }, step = turn_of(1 / length);

    for (size_t i = 0; i < count; i++) {
        mean += values[i] - values[0];
        slope += (values[i] - values[0]) * ((double)i - centre);
    }
    mean = values[0] + mean / length;
    slope /= length * (length * length - 1) / 12;
    for (size_t i = 0; i < count; i++, angle = times(angle, step)) {
        double window = (1 - angle.re) / 2;

        out[i].re = (values[i] - mean - slope * ((double)i - centre)) * window;
        squares += window * window;
    }
    return squares;
}

static void add_periodogram(struct jk_welch *welch, double weight)
{
    struct phasor values[JK_SEGMENT] = { 0 };
    double scale = weight / taper(welch->values, welch->filled, values);

    transform(values);
    for (size_t bin = 0, at = 0; bin < JK_WELCH_BINS; bin++, at = next_reversed(at))
        welch->power[bin] +=
            (values[at].re * values[at].re + values[at].im * values[at].im) * scale;
    welch->weight += weight;
    welch->squared_weight += weight * weight;
    welch->weighted_length += weight * (double)welch->filled;
}

static void offer_segment(struct jk_welch *welch)
{
    uint64_t stride = UINT64_C(1) << (welch->transformed / TRANSFORMS_AT_A_STRIDE);

    if (welch->segments++ % stride)
        return;
    add_periodogram(welch, (double)stride * (double)welch->filled);
    welch->transformed++;
}

void jk_welch_take_segment(struct jk_welch *welch)
{
    offer_segment(welch);
    welch->filled = welch->reused = JK_SEGMENT / 2;
    memcpy(welch->values, welch->values + JK_SEGMENT / 2, sizeof(welch->values) / 2);
}

void jk_welch_break(struct jk_welch *welch)
{
    if (welch->filled >= SHORTEST_SEGMENT + welch->reused * 3 / 2)
        offer_segment(welch);
    welch->filled = welch->reused = 0;
}

double jk_welch_variance(const struct jk_welch *welch, size_t bin)
{
    double sides = bin && bin < JK_SEGMENT / 2 ? 2 : 1;

    return sides * welch->power[bin] / welch->weight / JK_SEGMENT;
}

double jk_welch_resolution(const struct jk_welch *welch)
{
    return JK_SEGMENT * welch->weight / welch->weighted_length;
}

double jk_welch_averages(const struct jk_welch *welch)
{
    return welch->weight * welch->weight / welch->squared_weight;
}
