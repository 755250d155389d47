#include "trace/slicer.h"

#include "base/memory.h"

enum { SLICES_AT_ONCE = 128 };

/* Corners are skipped only within a slice this short. Slow logs are cheap enough to keep whole. */
static const int64_t longest_joined_ns = 150 * JK_MILLISECOND;

/* The latest point that may end the slice. It takes at most one point for each device, so a single
 * device loses none. */
static const struct jk_point *latest_end(const struct jk_point *start, const struct jk_point *point,
                                         const struct jk_point *end)
{
    const struct jk_point *last = point + JK_MIN(start->devices, (size_t)(end - point)) - 1;

    int64_t join_until_ns = start->time_ns + longest_joined_ns;

    if (last == point || last->time_ns <= join_until_ns)
        return last;
    while (point[1].time_ns <= join_until_ns)
        point++;
    return point;
}

/* Returns the point that ends the slice. */
static const struct jk_point *fill_slice(struct jk_slice *slice, const struct jk_point *start,
                                         const struct jk_point *point, const struct jk_point *last)
{
    double low_w = start->after_w, high_w = start->top_w;
    double area = (start->after_w + point->before_w) * (double)(point->time_ns - start->time_ns);

    for (; point < last && point->devices == start->devices; point++) {
        area += (point->after_w + point[1].before_w) * (double)(point[1].time_ns - point->time_ns);
        low_w = JK_MIN(low_w, point->after_w);
        high_w = JK_MAX(high_w, point->top_w);
    }
    *slice = (struct jk_slice){ .from_ns = start->time_ns,
                                .to_ns = point->time_ns,
                                .from_w = start->after_w,
                                .to_w = point->before_w,
                                .low_w = JK_MIN(low_w, point->before_w),
                                .high_w = JK_MAX(high_w, point->before_w),
                                .area = area / 2,
                                .devices = start->devices };
    return point;
}

void jk_slicer_add(struct jk_slicer *slicer, const struct jk_point *points, size_t count)
{
    struct jk_slice slices[SLICES_AT_ONCE];
    const struct jk_point *start = &slicer->previous, *end = points + count;
    size_t filled = 0;

    for (const struct jk_point *point = points; point < end; start = point++) {
        if (start->devices)
            point = fill_slice(&slices[filled++], start, point, latest_end(start, point, end));
        if (!point->devices)
            slices[filled++] = (struct jk_slice){ .from_ns = point->time_ns,
                                                  .to_ns = point->time_ns,
                                                  .high_w = point->top_w };
        if (filled + 2 > SLICES_AT_ONCE || point + 1 == end) {
            slicer->sink(slicer->context, slices, filled);
            filled = 0;
        }
    }
    slicer->previous = *start;
}
