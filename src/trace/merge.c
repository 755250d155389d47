#include "trace/merge.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

enum { POINTS_AT_ONCE = 256 };

struct turn {
    int64_t time_ns;
    const struct jk_knot *knot;
};

struct jk_merge {
    jk_point_sink *sink;
    void *context;
    struct jk_lane **lanes;
    size_t lane_count, lane_capacity;
    struct turn *queue;
    size_t queue_capacity;
    int64_t merged_ns;
    bool missed_knots;
    bool out_of_memory;
};

struct jk_merge *jk_merge_new(jk_point_sink *sink, void *context, struct jk_error *err)
{
    struct jk_merge *merge = jk_alloc(sizeof(*merge), err);

    if (merge)
        *merge = (struct jk_merge){ .sink = sink, .context = context, .merged_ns = JK_EARLIEST };
    return merge;
}

void jk_merge_free(struct jk_merge *merge)
{
    if (!merge)
        return;
    for (size_t i = 0; i < merge->lane_count; i++) {
        free(merge->lanes[i]->knots);
        free(merge->lanes[i]);
    }
    free(merge->lanes);
    free(merge->queue);
    free(merge);
}

struct jk_lane *jk_merge_add_lane(struct jk_merge *merge, struct jk_error *err)
{
    if (JK_RESERVE(merge->lanes, merge->lane_capacity, merge->lane_count + 1, err) < 0)
        return NULL;

    struct jk_lane *lane = jk_alloc(sizeof(*lane), err);

    if (!lane || JK_RESERVE(lane->knots, lane->capacity, 2, err) < 0) {
        free(lane);
        return NULL;
    }
    lane->merge = merge;
    lane->hold_ns = JK_LATEST;
    lane->knots[lane->count++] = (struct jk_knot){ JK_EARLIEST, NAN, 0, 0 };
    merge->lanes[merge->lane_count++] = lane;
    return lane;
}

/* With one to spare, for the mark at their end. */
static bool make_room(struct jk_lane *lane, size_t extra)
{
    struct jk_error ignored;

    if (JK_RESERVE(lane->knots, lane->capacity, lane->count + extra + 1, &ignored) == 0)
        return true;
    lane->merge->out_of_memory = true;
    return false;
}

static void commit(struct jk_lane *lane)
{
    if (make_room(lane, 1))
        lane->knots[lane->count++] = lane->open;
    lane->has_open = false;
}

void jk_lane_break(struct jk_lane *lane)
{
    if (!lane->has_open)
        return;
    lane->open.power_w = NAN;
    commit(lane);
}

static bool is_too_late(struct jk_lane *lane, int64_t time_ns)
{
    int64_t newest_ns =
        lane->has_open ? lane->open.time_ns : lane->knots[lane->count - 1].time_ns + 1;
    bool late = time_ns < JK_MAX(newest_ns, lane->merge->merged_ns + 1);

    lane->merge->missed_knots |= late;
    return late;
}

void jk_lane_add_instant(struct jk_lane *lane, int64_t time_ns, double power_w, bool joined)
{
    struct jk_knot *open = &lane->open;

    if (is_too_late(lane, time_ns))
        return;
    if (lane->has_open && open->time_ns == time_ns) {
        open->power_w = power_w;
        open->top_w = fmax(open->top_w, power_w);
        return;
    }
    if (joined && lane->has_open) {
        open->slope = (power_w - open->power_w) / (double)(time_ns - open->time_ns);
        commit(lane);
    } else {
        lane->merge->missed_knots |= joined;
        jk_lane_break(lane);
    }
    *open = (struct jk_knot){ time_ns, power_w, 0, power_w };
    lane->has_open = true;
}

void jk_lane_add_run(struct jk_lane *lane, const int64_t *time_ns, const double *power_w,
                     size_t count, double scale)
{
    jk_lane_add_instant(lane, time_ns[0], power_w[0] * scale, true);
    if (!lane->has_open || !make_room(lane, count))
        return;

    struct jk_knot *knot = lane->knots + lane->count, open = lane->open;

    for (size_t i = 1; i < count; i++) {
        double next_w = power_w[i] * scale;

        open.slope = (next_w - open.power_w) / (double)(time_ns[i] - open.time_ns);
        *knot++ = open;
        open = (struct jk_knot){ time_ns[i], next_w, 0, NAN };
    }
    /* The open knot may yet be followed by a gap, or by a reading at its own time. */
    open.top_w = fmax(open.top_w, open.power_w);
    lane->count += count - 1;
    lane->open = open;
}

void jk_lane_add_mean(struct jk_lane *lane, int64_t from_ns, int64_t to_ns, double power_w)
{
    if (is_too_late(lane, from_ns))
        return;
    if (lane->open.time_ns != from_ns)
        jk_lane_break(lane);
    lane->open = (struct jk_knot){ from_ns, power_w, 0, power_w };
    commit(lane);
    lane->open = (struct jk_knot){ to_ns, NAN, 0, 0 };
    lane->has_open = true;
}

static int compare_turns(const void *a, const void *b)
{
    return JK_COMPARE(((const struct turn *)a)->time_ns, ((const struct turn *)b)->time_ns);
}

static double power_at(const struct jk_knot *knot, int64_t time_ns)
{
    return isnan(knot->power_w) ? 0
                                : knot->power_w + knot->slope * (double)(time_ns - knot->time_ns);
}

/* The queue is a sorted ring. Devices take turns, so a lane nearly always rejoins at the back. */
static void sweep(struct jk_merge *merge, size_t mask, size_t back, int64_t horizon_ns)
{
    struct jk_point points[POINTS_AT_ONCE], *point = points;
    struct turn *restrict queue = merge->queue;
    int64_t now_ns = queue[0].time_ns;
    double total_w = 0, slope = 0;
    size_t devices = 0, front = 0;

    /* Summed afresh each time, so that rounding errors never pile up. */
    for (size_t i = 0; i < merge->lane_count; i++) {
        const struct jk_knot *passed = merge->lanes[i]->knots;

        total_w += power_at(passed, now_ns);
        slope += passed->slope;
        devices += isnan(passed->power_w) == 0;
    }

    double before_w = total_w, top_w = total_w;

    for (;;) {
        const struct jk_knot *knot = queue[front++ & mask].knot;
        int64_t next_ns = knot[1].time_ns;

        slope += knot->slope - knot[-1].slope;
        if (__builtin_expect(!isnan(knot->top_w), 0)) {
            double arriving_w = power_at(&knot[-1], now_ns);

            top_w += knot->top_w - arriving_w;
            total_w += power_at(knot, now_ns) - arriving_w;
            devices = devices + (isnan(knot->power_w) == 0) - (isnan(knot[-1].power_w) == 0);
            if (!devices)
                total_w = slope = 0;
        }
        if (next_ns < horizon_ns) {
            size_t place = back++;

            for (; __builtin_expect(queue[(place - 1) & mask].time_ns > next_ns, 0); place--)
                queue[place & mask] = queue[(place - 1) & mask];
            queue[place & mask] = (struct turn){ next_ns, knot + 1 };
        }
        if (front == back)
            break;
        next_ns = queue[front & mask].time_ns;
        if (next_ns == now_ns)
            continue;
        *point++ = (struct jk_point){ now_ns, before_w, total_w, top_w, devices };
        if (point == points + POINTS_AT_ONCE) {
            merge->sink(merge->context, points, POINTS_AT_ONCE);
            point = points;
        }
        before_w = top_w = total_w += slope * (double)(next_ns - now_ns);
        now_ns = next_ns;
    }
    *point++ = (struct jk_point){ now_ns, before_w, total_w, top_w, devices };
    merge->sink(merge->context, points, (size_t)(point - points));
    merge->merged_ns = now_ns;
}

static void drop_merged_knots(struct jk_lane *lane, int64_t horizon_ns)
{
    size_t passed = lane->count - 1;

    while (passed && lane->knots[passed].time_ns >= horizon_ns)
        passed--;
    lane->count -= passed;
    if (passed)
        memmove(lane->knots, lane->knots + passed, lane->count * sizeof(*lane->knots));
}

int jk_merge_run(struct jk_merge *merge, int64_t frontier_ns, struct jk_error *err)
{
    int64_t horizon_ns = frontier_ns;
    size_t ring_size = 1, queued = 0;

    /* The turn just taken stays in the ring, where it stops the search for a place. */
    while (ring_size <= merge->lane_count)
        ring_size *= 2;
    if (merge->out_of_memory)
        return jk_fail_memory(err);
    if (JK_RESERVE(merge->queue, merge->queue_capacity, ring_size, err) < 0)
        return -1;
    for (size_t i = 0; i < merge->lane_count; i++) {
        const struct jk_lane *lane = merge->lanes[i];

        horizon_ns = JK_MIN(horizon_ns, lane->hold_ns);
        if (lane->has_open)
            horizon_ns = JK_MIN(horizon_ns, lane->open.time_ns);
    }
    for (size_t i = 0; i < merge->lane_count; i++) {
        struct jk_knot *knots = merge->lanes[i]->knots;

        knots[merge->lanes[i]->count].time_ns = JK_FOREVER;
        if (knots[1].time_ns < horizon_ns)
            merge->queue[queued++] = (struct turn){ knots[1].time_ns, &knots[1] };
    }
    if (!queued)
        return 0;
    qsort(merge->queue, queued, sizeof(*merge->queue), compare_turns);
    sweep(merge, ring_size - 1, queued, horizon_ns);
    for (size_t i = 0; i < merge->lane_count; i++)
        drop_merged_knots(merge->lanes[i], horizon_ns);
    return 0;
}

size_t jk_merge_backlog(const struct jk_merge *merge)
{
    size_t backlog = 0;

    for (size_t i = 0; i < merge->lane_count; i++)
        backlog += merge->lanes[i]->count - 1;
    return backlog;
}

bool jk_merge_missed_knots(const struct jk_merge *merge)
{
    return merge->missed_knots;
}
