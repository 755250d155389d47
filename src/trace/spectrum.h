/* The total's spectrum, from its sampling rate down to its length. It is averaged onto even grids,
 * each eight times as coarse as the one before, and each grid supplies a band of frequencies. */
#pragma once

#include "trace/slicer.h"
#include "trace/welch.h"

enum { JK_GRIDS = 10, JK_PACING_SLICES = 256 };

struct jk_grid {
    int64_t step_ns;
    double per_step;
    int64_t filled_ns; /* of the cell that is open */
    double area;
    struct jk_welch welch;
};

/* Starts zeroed. */
struct jk_spectrum {
    /* The first slices wait here until they have set the finest grid's step. */
    struct jk_slice pacing[JK_PACING_SLICES];
    size_t pacing_count;
    size_t devices;
    size_t grid_count;
    struct jk_grid grids[JK_GRIDS];
};

/* The bins from `first` up to `end` of one grid. */
struct jk_band {
    const struct jk_welch *welch;
    double bin_hz;
    size_t first, end;
};

void jk_spectrum_add(struct jk_spectrum *spectrum, const struct jk_slice *slices, size_t count);
/* After the last slice. Fills `bands` in order of frequency, up to what devices that are read every
 * `sample_step_ns` can show, and returns their number. */
size_t jk_spectrum_finish(struct jk_spectrum *spectrum, int64_t sample_step_ns,
                          struct jk_band bands[JK_GRIDS]);
