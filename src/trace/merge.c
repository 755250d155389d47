#include "trace/merge.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

enum { POINTS_AT_ONCE = 256 };

struct turn {
    int64_t time_ns;
    struct jk_lane *lane;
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

    if (lane) {
        lane->merge = merge;
        lane->hold_ns = JK_LATEST;
        merge->lanes[merge->lane_count++] = lane;
    }
    return lane;
}

static bool make_room(struct jk_lane *lane, size_t extra)
{
    struct jk_error ignored;

    if (JK_RESERVE(lane->knots, lane->capacity, lane->count + extra, &ignored) == 0)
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
    int64_t newest_ns = lane->has_open ? lane->open.time_ns
                        : lane->count  ? lane->knots[lane->count - 1].time_ns + 1
                                       : JK_EARLIEST;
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
        open = (struct jk_knot){ time_ns[i], next_w, 0, next_w };
    }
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

static bool has_knot_before(const struct jk_lane *lane, int64_t horizon_ns)
{
    return lane->next < lane->count && lane->knots[lane->next].time_ns < horizon_ns;
}

/* The queue is a sorted ring. Devices take turns, so a lane nearly always rejoins at the back. */
static void sweep(struct jk_merge *merge, size_t mask, size_t back, int64_t horizon_ns)
{
    struct jk_point points[POINTS_AT_ONCE];
    struct turn *queue = merge->queue;
    int64_t now_ns = queue[0].time_ns;
    double total_w = 0, slope = 0;
    size_t devices = 0, front = 0, count = 0;

    /* Summed afresh each time, so that rounding errors never pile up. */
    for (size_t i = 0; i < merge->lane_count; i++) {
        const struct jk_knot *passed = &merge->lanes[i]->passed;

        total_w += passed->power_w + passed->slope * (double)(now_ns - passed->time_ns);
        slope += passed->slope;
        devices += merge->lanes[i]->active;
    }
    while (front != back) {
        int64_t time_ns = queue[front & mask].time_ns;

        total_w += slope * (double)(time_ns - now_ns);
        now_ns = time_ns;

        double before_w = total_w, top_w = total_w;

        do {
            struct jk_lane *lane = queue[front++ & mask].lane;
            struct jk_knot knot = lane->knots[lane->next++];
            double arriving_w = lane->passed.power_w +
                                lane->passed.slope * (double)(time_ns - lane->passed.time_ns);
            bool active = !isnan(knot.power_w);

            if (!active)
                knot.power_w = 0;
            top_w += knot.top_w - arriving_w;
            total_w += knot.power_w - arriving_w;
            slope += knot.slope - lane->passed.slope;
            devices = devices + active - lane->active;
            lane->passed = knot;
            lane->active = active;
            if (has_knot_before(lane, horizon_ns)) {
                int64_t next_ns = lane->knots[lane->next].time_ns;
                size_t place = back++;

                for (; place != front && queue[(place - 1) & mask].time_ns > next_ns; place--)
                    queue[place & mask] = queue[(place - 1) & mask];
                queue[place & mask] = (struct turn){ next_ns, lane };
            }
        } while (front != back && queue[front & mask].time_ns == time_ns);
        if (!devices)
            total_w = slope = 0;
        points[count++] = (struct jk_point){ time_ns, before_w, total_w, top_w, devices };
        if (count == POINTS_AT_ONCE || front == back) {
            merge->sink(merge->context, points, count);
            count = 0;
        }
    }
    merge->merged_ns = now_ns;
}

int jk_merge_run(struct jk_merge *merge, int64_t frontier_ns, struct jk_error *err)
{
    int64_t horizon_ns = frontier_ns;
    size_t ring_size = 1, queued = 0;

    while (ring_size < merge->lane_count)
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
    for (size_t i = 0; i < merge->lane_count; i++)
        if (has_knot_before(merge->lanes[i], horizon_ns))
            merge->queue[queued++] =
                (struct turn){ merge->lanes[i]->knots[0].time_ns, merge->lanes[i] };
    if (!queued)
        return 0;
    qsort(merge->queue, queued, sizeof(*merge->queue), compare_turns);
    sweep(merge, ring_size - 1, queued, horizon_ns);
    for (size_t i = 0; i < merge->lane_count; i++) {
        struct jk_lane *lane = merge->lanes[i];

        lane->count -= lane->next;
        if (lane->next)
            memmove(lane->knots, lane->knots + lane->next, lane->count * sizeof(*lane->knots));
        lane->next = 0;
    }
    return 0;
}

size_t jk_merge_backlog(const struct jk_merge *merge)
{
    size_t backlog = 0;

    for (size_t i = 0; i < merge->lane_count; i++)
        backlog += merge->lanes[i]->count;
    return backlog;
}

bool jk_merge_missed_knots(const struct jk_merge *merge)
{
    return merge->missed_knots;
}
