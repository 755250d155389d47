/* Adds up devices that were sampled at different times.
 *
 * Each device's power is a piecewise linear curve, so their sum is one too. The merge walks the
 * curves' knots in time order and carries the sum's value and slope, which costs the same for each
 * reading however many devices there are. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/clock.h"
#include "base/error.h"

/* A corner of the total. Between two of them it runs straight from after_w to before_w. */
struct jk_point {
    int64_t time_ns;
    double before_w;
    double after_w;
    double top_w;   /* the sum of each device's highest reading at this instant */
    size_t devices; /* how many have readings from here to the next point */
};

typedef void jk_point_sink(void *context, const struct jk_point *points, size_t count);

struct jk_knot {
    int64_t time_ns;
    double power_w; /* NaN when no readings follow */
    double slope;   /* watts a nanosecond */
    double top_w;   /* NaN where the curve runs on unbroken, and only its slope changes */
};

/* One device's curve. */
struct jk_lane {
    struct jk_merge *merge;
    /* The earliest time at which the device may still add a knot. The merge waits for it. */
    int64_t hold_ns;

    struct jk_knot *knots; /* the first is the last one that was merged */
    size_t count, capacity;
    struct jk_knot open; /* the newest knot, whose slope is not known yet */
    bool has_open;
};

struct jk_merge *jk_merge_new(jk_point_sink *sink, void *context, struct jk_error *err);
void jk_merge_free(struct jk_merge *merge);
/* The lane belongs to the merge. */
struct jk_lane *jk_merge_add_lane(struct jk_merge *merge, struct jk_error *err);

/* An instant, `joined` to the one before by a straight line or else after a gap. */
void jk_lane_add_instant(struct jk_lane *lane, int64_t time_ns, double power_w, bool joined);
/* Instants at rising times, each joined to the one before and multiplied by `scale`. */
void jk_lane_add_run(struct jk_lane *lane, const int64_t *time_ns, const double *power_w,
                     size_t count, double scale);
void jk_lane_add_mean(struct jk_lane *lane, int64_t from_ns, int64_t to_ns, double power_w);
/* Ends the curve at its newest knot, until the next one that is not joined. */
void jk_lane_break(struct jk_lane *lane);

/* Emits the total up to the frontier, or up to the lane that holds it back. */
int jk_merge_run(struct jk_merge *merge, int64_t frontier_ns, struct jk_error *err);
size_t jk_merge_backlog(const struct jk_merge *merge);
/* Whether a knot came after its time had been emitted, and was left out. */
bool jk_merge_missed_knots(const struct jk_merge *merge);
