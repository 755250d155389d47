/* The dominant period: the strongest line that stands clear of the spectrum around it. */
#pragma once

#include "trace/spectrum.h"

/* Both NaN when no line stands clear. */
struct jk_period {
    double length_s;
    double amplitude_w; /* of the sine wave with that period */
};

struct jk_period jk_period_find(const struct jk_band *bands, size_t count, double mean_w,
                                double variance_w2);
