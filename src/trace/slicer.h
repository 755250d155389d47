/* Cuts the total into slices, so that what follows costs one step for each round of polls rather
 * than one for each device's reading. */
#pragma once

#include "trace/merge.h"

/* From one corner of the total to a later one. With `devices` 0 it has no length: it is where
 * readings stop, and high_w is the last of them. */
struct jk_slice {
    int64_t from_ns, to_ns;
    double from_w, to_w;
    double low_w, high_w;
    double area; /* watt-nanoseconds, exact even where corners were skipped */
    size_t devices;
};

typedef void jk_slice_sink(void *context, const struct jk_slice *slices, size_t count);

/* Zero it and set `sink` and `context`. */
struct jk_slicer {
    jk_slice_sink *sink;
    void *context;
    struct jk_point previous;
};

void jk_slicer_add(struct jk_slicer *slicer, const struct jk_point *points, size_t count);

/* The straight line between the slice's ends. */
static inline double jk_slice_at(const struct jk_slice *slice, int64_t time_ns)
{
    return slice->from_w + (slice->to_w - slice->from_w) * (double)(time_ns - slice->from_ns) /
                               (double)(slice->to_ns - slice->from_ns);
}

/* The area of a part of the slice. The parts add up to the whole. */
static inline double jk_slice_area(const struct jk_slice *slice, int64_t from_ns, int64_t to_ns)
{
    double per_ns = 1 / (double)(slice->to_ns - slice->from_ns);
    double off_centre = (double)((from_ns - slice->from_ns) - (slice->to_ns - to_ns)) / 2;

    return (slice->area + (slice->to_w - slice->from_w) * off_centre) * per_ns *
           (double)(to_ns - from_ns);
}
