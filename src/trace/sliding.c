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

static inline void challenge(struct jk_extreme *extreme, double value, int64_t from_ns)
{
    if (__builtin_expect(value > extreme->value, 0))
        *extreme = (struct jk_extreme){ value, from_ns };
}

/* The window's start moves from `from_ns` on, within `tail`, while its end stays within `head`. */
static inline void slide(struct jk_sliding *sliding, const struct jk_stride *tail,
                         const struct jk_stride *head, int64_t from_ns, int64_t moved_ns)
{
    double in_tail = (double)(from_ns - tail->from_ns), moved = (double)moved_ns;
    double in_head = (double)(from_ns + sliding->length_ns - head->from_ns);
    double head_rise_w = head->slope * in_head, tail_rise_w = tail->slope * in_tail;
    double turn_w = (head->slope - tail->slope) * moved;

    if (from_ns >= sliding->steady_from_ns) {
        double first_w = (head->from_w + head_rise_w) - (tail->from_w + tail_rise_w);

        challenge(&sliding->rise_w, first_w, from_ns);
        challenge(&sliding->fall_w, -first_w, from_ns);
        challenge(&sliding->rise_w, first_w + turn_w, from_ns + moved_ns);
        challenge(&sliding->fall_w, -first_w - turn_w, from_ns + moved_ns);
    }

    double area = head->area_before - tail->area_before +
                  (head->level_w + head_rise_w / 2) * in_head -
                  (tail->level_w + tail_rise_w / 2) * in_tail;
    double gain_w = (head->level_w + head_rise_w) - (tail->level_w + tail_rise_w);

    if (__builtin_expect(area + (fabs(gain_w) + fabs(turn_w)) * moved <= sliding->area.value, 1))
        return;
    challenge(&sliding->area, area, from_ns);
    challenge(&sliding->area, area + (gain_w + turn_w / 2) * moved, from_ns + moved_ns);
    if (gain_w > 0 && gain_w + turn_w < 0) {
        double to_crest = moved * gain_w / -turn_w;

        challenge(&sliding->area, area + gain_w / 2 * to_crest, from_ns + (int64_t)to_crest);
    }
}

static inline void advance(struct jk_sliding *sliding, const struct jk_slice *slice)
{
    double per_ns = 1 / (double)(slice->to_ns - slice->from_ns);
    double rise_w = slice->to_w - slice->from_w;
    struct jk_stride head = { .from_ns = slice->from_ns,
                              .to_ns = slice->to_ns,
                              .from_w = slice->from_w,
                              .slope = rise_w * per_ns,
                              .area_before = sliding->total_area,
                              .level_w = slice->area * per_ns - rise_w / 2 };

    sliding->ring[sliding->back++ % JK_SLIDING_RING] = head;
    sliding->total_area += slice->area;

    const struct jk_stride *tail = &sliding->ring[sliding->front % JK_SLIDING_RING];
    int64_t from_ns = JK_MAX(head.from_ns - sliding->length_ns, tail->from_ns);
    int64_t until_ns = head.to_ns - sliding->length_ns;

    /* Data as long as the window has one place for it. */
    if (from_ns == until_ns)
        slide(sliding, tail, &head, from_ns, 0);
    while (from_ns < until_ns) {
        int64_t to_ns = JK_MIN(until_ns, tail->to_ns);

        slide(sliding, tail, &head, from_ns, to_ns - from_ns);
        sliding->front += to_ns == tail->to_ns;
        tail = &sliding->ring[sliding->front % JK_SLIDING_RING];
        from_ns = to_ns;
    }
}

static bool is_joining(const struct jk_sliding *sliding)
{
    return sliding->joined.from_ns != sliding->joined.to_ns;
}

static void end_joining(struct jk_sliding *sliding)
{
    /* A line that spans a change of devices is no part of any ramp. */
    if (sliding->steady_from_ns > sliding->joined.from_ns)
        sliding->steady_from_ns = sliding->joined.to_ns;
    advance(sliding, &sliding->joined);
    sliding->joined.from_ns = sliding->joined.to_ns;
}

void jk_sliding_add(struct jk_sliding *sliding, const struct jk_slice *slices, size_t count)
{
    int64_t shortest_ns = sliding->length_ns / JK_SLIDING_PARTS;
    struct jk_slice *joined = &sliding->joined;

    for (const struct jk_slice *slice = slices; slice < slices + count; slice++) {
        bool stands_alone = slice->to_ns - slice->from_ns >= shortest_ns;

        if ((stands_alone || !slice->devices) && is_joining(sliding))
            end_joining(sliding);
        if (slice->devices != sliding->devices) {
            sliding->devices = slice->devices;
            sliding->steady_from_ns = slice->from_ns;
        }
        if (stands_alone) {
            advance(sliding, slice);
        } else if (!slice->devices) {
            sliding->front = sliding->back;
            sliding->total_area = 0;
        } else if (!is_joining(sliding)) {
            *joined = *slice;
        } else {
            joined->to_ns = slice->to_ns;
            joined->to_w = slice->to_w;
            joined->area += slice->area;
            if (joined->to_ns - joined->from_ns >= shortest_ns)
                end_joining(sliding);
        }
    }
}
