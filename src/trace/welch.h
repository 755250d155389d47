/* Welch's estimate of a spectrum: the mean periodogram of detrended, Hann-windowed segments that
 * overlap by half. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { JK_SEGMENT = 1024, JK_WELCH_BINS = JK_SEGMENT / 2 + 1 };

/* Starts zeroed. */
struct jk_welch {
    double values[JK_SEGMENT];
    size_t filled, reused; /* `reused` of the values were in the segment before */
    uint64_t segments, transformed;
    double weight, squared_weight, weighted_length;
    double power[JK_WELCH_BINS];
};

void jk_welch_take_segment(struct jk_welch *welch);
/* The next value does not follow the last. What has gathered makes a shorter segment. */
void jk_welch_break(struct jk_welch *welch);

static inline void jk_welch_add(struct jk_welch *welch, double value)
{
    welch->values[welch->filled++] = value;
    if (welch->filled == JK_SEGMENT)
        jk_welch_take_segment(welch);
}

/* These need a `weight` above 0. */
/* The variance in a bin, which is at `bin` / JK_SEGMENT cycles for each value. */
double jk_welch_variance(const struct jk_welch *welch, size_t bin);
/* How many bins one cycle in a segment spans: over 1 when short segments were padded. */
double jk_welch_resolution(const struct jk_welch *welch);
/* The number of equal segments that would give as steady an estimate. */
double jk_welch_averages(const struct jk_welch *welch);
