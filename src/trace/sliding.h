/* A window that slides along the total, for its highest mean and its largest rise and fall. */
#pragma once

#include "trace/slicer.h"

/* Slices shorter than this part of the window are joined, which bounds its memory. */
enum { JK_SLIDING_PARTS = 2000, JK_SLIDING_RING = 4096 };

/* `value` is -INFINITY until a whole window has been seen. */
struct jk_extreme {
    double value;
    int64_t from_ns;
};

struct jk_stride {
    int64_t from_ns, to_ns;
    double from_w, to_w;
    double area_before, area_after; /* since readings last began */
};

struct jk_sliding {
    int64_t length_ns;
    struct jk_extreme area;           /* watt-nanoseconds; never across a gap */
    struct jk_extreme rise_w, fall_w; /* nor across a change in the number of devices */

    size_t devices;
    int64_t steady_from_ns;
    struct jk_stride growing; /* of no length when no slices are being joined */
    size_t front, back;
    struct jk_stride ring[JK_SLIDING_RING];
};

/* On zeroed memory. */
void jk_sliding_init(struct jk_sliding *sliding, int64_t length_ns);
void jk_sliding_add(struct jk_sliding *sliding, const struct jk_slice *slices, size_t count);
