/* Between the times at which either edge of the window meets a corner, the difference between its
 * edges is linear and its area is quadratic. So both have their extremes in closed form. */
#include "trace/sliding.h"

#include <math.h>

#include "base/memory.h"

void jk_sliding_init(struct jk_sliding *sliding, int64_t length_ns)
{
    sliding->length_ns = length_ns;
    sliding->area.value = sliding->rise_w.value = sliding->fall_w.value = -INFINITY;
}

static void challenge(struct jk_extreme *extreme, double value, int64_t from_ns)
{
    if (value > extreme->value)
        *extreme = (struct jk_extreme){ value, from_ns };
}

/* One edge of the window, at some time within a stride. */
struct edge {
    double power_w, slope;
    double area;
    double gain_w; /* power_w, moved so that the line has the stride's true area */
};

static struct edge edge_at(const struct jk_stride *stride, int64_t time_ns)
{
    double per_ns = 1 / (double)(stride->to_ns - stride->from_ns);
    double rise_w = stride->to_w - stride->from_w, slope = rise_w * per_ns;
    double level_w = (stride->area_after - stride->area_before) * per_ns - rise_w / 2;
    double within = (double)(time_ns - stride->from_ns);

    return (struct edge){ .power_w = stride->from_w + slope * within,
                          .slope = slope,
                          .area = stride->area_before + (level_w + slope * within / 2) * within,
                          .gain_w = level_w + slope * within };
}

/* Moves the window for as long as its start is within `tail` and its end within `head`. */
__attribute__((noinline)) static void
slide(struct jk_sliding *sliding, const struct jk_stride *tail, const struct jk_stride *head)
{
    int64_t from_ns = JK_MAX(tail->from_ns, head->from_ns - sliding->length_ns);
    int64_t to_ns = JK_MIN(tail->to_ns, head->to_ns - sliding->length_ns);
    struct edge start = edge_at(tail, from_ns), end = edge_at(head, from_ns + sliding->length_ns);
    double moved = (double)(to_ns - from_ns), turn_w = (end.slope - start.slope) * moved;
    double change_w = end.power_w - start.power_w;
    double area = end.area - start.area, gain_w = end.gain_w - start.gain_w;

    if (from_ns >= sliding->steady_from_ns) {
        challenge(&sliding->rise_w, change_w, from_ns);
        challenge(&sliding->fall_w, -change_w, from_ns);
        challenge(&sliding->rise_w, change_w + turn_w, to_ns);
        challenge(&sliding->fall_w, -change_w - turn_w, to_ns);
    }
    challenge(&sliding->area, area, from_ns);
    challenge(&sliding->area, area + (gain_w + turn_w / 2) * moved, to_ns);
    if (gain_w > 0 && gain_w + turn_w < 0) {
        double to_crest = moved * gain_w / -turn_w;

        challenge(&sliding->area, area + gain_w / 2 * to_crest, from_ns + (int64_t)to_crest);
    }
}

static inline double low_of(const struct jk_stride *stride)
{
    return JK_MIN(stride->from_w, stride->to_w);
}

static inline double high_of(const struct jk_stride *stride)
{
    return JK_MAX(stride->from_w, stride->to_w);
}

/* Cheap bounds that spare nearly every pair of strides the exact work. */
static inline bool may_hold_extreme(const struct jk_sliding *sliding, const struct jk_stride *tail,
                                    const struct jk_stride *head)
{
    double tail_low_w = low_of(tail), head_low_w = low_of(head);
    double outside_ns = (double)(head->to_ns - tail->from_ns - sliding->length_ns);

    return high_of(head) - tail_low_w > sliding->rise_w.value ||
           high_of(tail) - head_low_w > sliding->fall_w.value ||
           head->area_after - tail->area_before - outside_ns * JK_MIN(tail_low_w, head_low_w) >
               sliding->area.value;
}

/* With uneven steps a head meets one, two or three tails at random, which no processor predicts. So
 * the next three are ruled out as one, without a branch. */
static inline bool skip_three_tails(struct jk_sliding *sliding, const struct jk_stride *head,
                                    int64_t until_ns)
{
    const struct jk_stride *first = &sliding->ring[sliding->front % JK_SLIDING_RING];
    const struct jk_stride *second = &sliding->ring[(sliding->front + 1) % JK_SLIDING_RING];
    const struct jk_stride *third = &sliding->ring[(sliding->front + 2) % JK_SLIDING_RING];

    if (sliding->back - sliding->front <= 3 || third->to_ns <= until_ns)
        return false;

    double low_w = JK_MIN(JK_MIN(low_of(first), low_of(second)), low_of(third));
    double high_w = JK_MAX(JK_MAX(high_of(first), high_of(second)), high_of(third));
    struct jk_stride all = { first->from_ns, third->to_ns,       low_w,
                             high_w,         first->area_before, third->area_after };

    if (may_hold_extreme(sliding, &all, head))
        return false;
    sliding->front += (size_t)(first->to_ns <= until_ns) + (size_t)(second->to_ns <= until_ns);
    return true;
}

static inline void advance(struct jk_sliding *sliding, struct jk_stride stride)
{
    struct jk_stride *head = &sliding->ring[sliding->back++ % JK_SLIDING_RING];
    int64_t until_ns = stride.to_ns - sliding->length_ns;

    *head = stride;
    if (skip_three_tails(sliding, head, until_ns))
        return;
    for (size_t front = sliding->front;; front++) {
        const struct jk_stride *tail = &sliding->ring[front % JK_SLIDING_RING];

        if (tail->from_ns <= until_ns && may_hold_extreme(sliding, tail, head))
            slide(sliding, tail, head);
        if (tail->to_ns >= until_ns) {
            sliding->front = front + (tail->to_ns == until_ns);
            return;
        }
    }
}

static inline struct jk_stride stride_of(const struct jk_slice *slice, double area_before)
{
    return (struct jk_stride){ slice->from_ns, slice->to_ns, slice->from_w,
                               slice->to_w,    area_before,  area_before + slice->area };
}

static void end_growing(struct jk_sliding *sliding)
{
    struct jk_stride *growing = &sliding->growing;

    /* A stride that spans a change of devices has no slope, and is no part of any ramp. */
    if (sliding->steady_from_ns > growing->from_ns) {
        sliding->steady_from_ns = growing->to_ns;
        growing->from_w = growing->to_w = (growing->area_after - growing->area_before) /
                                          (double)(growing->to_ns - growing->from_ns);
    }
    advance(sliding, *growing);
    growing->from_ns = growing->to_ns;
}

void jk_sliding_add(struct jk_sliding *sliding, const struct jk_slice *slices, size_t count)
{
    int64_t shortest_ns = sliding->length_ns / JK_SLIDING_PARTS;
    struct jk_stride *growing = &sliding->growing;
    double area = growing->area_after;

    for (const struct jk_slice *slice = slices; slice < slices + count; slice++) {
        bool stands_alone = slice->to_ns - slice->from_ns >= shortest_ns;

        if ((stands_alone || !slice->devices) && growing->from_ns != growing->to_ns)
            end_growing(sliding);
        if (slice->devices != sliding->devices) {
            sliding->devices = slice->devices;
            sliding->steady_from_ns = slice->from_ns;
        }
        if (stands_alone) {
            advance(sliding, stride_of(slice, area));
        } else if (!slice->devices) {
            sliding->front = sliding->back;
            area = 0;
        } else if (growing->from_ns == growing->to_ns) {
            *growing = stride_of(slice, area);
        } else {
            growing->to_ns = slice->to_ns;
            growing->to_w = slice->to_w;
            growing->area_after = area + slice->area;
            if (growing->to_ns - growing->from_ns >= shortest_ns)
                end_growing(sliding);
        }
        area += slice->area;
    }
    growing->area_after = area;
}
