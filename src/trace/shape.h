/* Every statistic of the total beyond its energy and peak, gathered in one pass. */
#pragma once

#include "trace/breakdown.h"
#include "trace/distribution.h"
#include "trace/pass.h"
#include "trace/sliding.h"
#include "trace/spectrum.h"
#include "trace/timeline.h"

enum { JK_WINDOWS = 3 };

struct jk_statistics {
    struct jk_slicer slicer;
    struct jk_distribution distribution;
    struct jk_sliding windows[JK_WINDOWS];
    struct jk_spectrum spectrum;
    struct jk_timeline timeline;
    struct jk_breakdown breakdown;
};

/* Zero it and set `trace`. */
struct jk_shape {
    const struct jk_trace *trace;
    struct jk_statistics *statistics; /* of the latest pass; about 2 MiB */
};

struct jk_observer jk_shape_observer(struct jk_shape *shape);
void jk_shape_free(struct jk_shape *shape);
