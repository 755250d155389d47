/* The total's energy in each phase, cut at the trace's marks. */
#pragma once

#include "trace/merge.h"
#include "trace/trace.h"

struct jk_phase_use {
    int64_t covered_ns;
    double energy_j;
    double peak_w;
};

/* Zero it and set `trace`. */
struct jk_breakdown {
    const struct jk_trace *trace;
    struct jk_phase_use unmarked; /* before the first mark, and in the phase "" */
    struct jk_phase_use *phases;  /* by number; may be fewer than the trace has */
    size_t capacity;
    bool out_of_memory;

    struct jk_point previous;
    size_t next_mark;
};

void jk_breakdown_add(struct jk_breakdown *breakdown, const struct jk_point *points, size_t count);
void jk_breakdown_free(struct jk_breakdown *breakdown);
