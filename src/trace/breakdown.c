#include "trace/breakdown.h"

#include "base/memory.h"

/* The phase at `time_ns`, and the time at which it ends. */
static struct jk_phase_use *phase_at(struct jk_breakdown *breakdown, int64_t time_ns,
                                     int64_t *until_ns)
{
    const struct jk_trace *trace = breakdown->trace;
    size_t next = JK_MIN(breakdown->next_mark, trace->mark_count);
    struct jk_error ignored;

    while (next < trace->mark_count && trace->marks[next].time_ns <= time_ns)
        next++;
    breakdown->next_mark = next;
    *until_ns = next < trace->mark_count ? trace->marks[next].time_ns : JK_FOREVER;
    if (!next)
        return &breakdown->unmarked;

    size_t phase = trace->marks[next - 1].phase;

    if (!json_string_length(json_array_get(trace->phases, phase)))
        return &breakdown->unmarked;
    if (JK_RESERVE(breakdown->phases, breakdown->capacity, phase + 1, &ignored) == 0)
        return &breakdown->phases[phase];
    breakdown->out_of_memory = true;
    return &breakdown->unmarked;
}

static void add_piece(struct jk_phase_use *use, int64_t length_ns, double from_w, double to_w)
{
    use->covered_ns += length_ns;
    use->energy_j += (from_w + to_w) * (double)length_ns * 0.5e-9;
}

void jk_breakdown_add(struct jk_breakdown *breakdown, const struct jk_point *points, size_t count)
{
    const struct jk_point *previous = &breakdown->previous;
    int64_t until_ns;
    struct jk_phase_use *use =
        phase_at(breakdown, previous->devices ? previous->time_ns : JK_EARLIEST, &until_ns);

    for (const struct jk_point *point = points; point < points + count; previous = point++) {
        int64_t from_ns = previous->time_ns;
        double from_w = previous->after_w;

        while (previous->devices && until_ns < point->time_ns) {
            double to_w = from_w + (point->before_w - from_w) * (double)(until_ns - from_ns) /
                                       (double)(point->time_ns - from_ns);

            add_piece(use, until_ns - from_ns, from_w, to_w);
            from_ns = until_ns;
            from_w = to_w;
            use = phase_at(breakdown, from_ns, &until_ns);
            use->peak_w = JK_MAX(use->peak_w, from_w);
        }
        if (previous->devices)
            add_piece(use, point->time_ns - from_ns, from_w, point->before_w);
        if (until_ns <= point->time_ns)
            use = phase_at(breakdown, point->time_ns, &until_ns);
        use->peak_w = JK_MAX(use->peak_w, point->top_w);
    }
    breakdown->previous = *previous;
}

void jk_breakdown_free(struct jk_breakdown *breakdown)
{
    free(breakdown->phases);
    breakdown->phases = NULL;
    breakdown->capacity = 0;
}
