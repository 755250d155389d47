#include "trace/spectrum.h"

#include <math.h>

#include "base/memory.h"
#include "base/number.h"

enum { COARSENING = 8 };
/* A slice that spans more cells says nothing at that grid's frequencies, and goes to a coarser one.
 * So a long step costs no more than a short one. */
enum { MOST_CELLS_IN_A_SLICE = 32 };
/* A grid leaves frequencies with fewer cycles in a segment to the next. */
enum { HANDOVER_CYCLES = 16, FEWEST_CYCLES = 2 };

static inline void close_cell(struct jk_grid *grid, double area)
{
    jk_welch_add(&grid->welch, area * grid->per_step);
    grid->filled_ns = 0;
    grid->area = 0;
}

/* Passes a piece that is no longer than a cell of the grid before to `grid` and those after it. */
static inline void pass_on(struct jk_grid *grid, const struct jk_grid *end, int64_t length_ns,
                           double area)
{
    for (; grid < end; grid++) {
        int64_t excess_ns = grid->filled_ns + length_ns - grid->step_ns;

        if (excess_ns < 0) {
            grid->filled_ns += length_ns;
            grid->area += area;
            return;
        }

        double excess = area * (double)excess_ns / (double)length_ns;

        area += grid->area - excess;
        length_ns = grid->step_ns;
        close_cell(grid, area);
        grid->filled_ns = excess_ns;
        grid->area = excess;
    }
}

static inline void fill_cells(struct jk_grid *grid, const struct jk_grid *end,
                              const struct jk_slice *slice)
{
    int64_t from_ns = slice->from_ns;
    double rest = slice->area;

    while (slice->to_ns - from_ns >= grid->step_ns - grid->filled_ns) {
        int64_t to_ns = from_ns + grid->step_ns - grid->filled_ns;
        double part = to_ns == slice->to_ns ? rest : jk_slice_area(slice, from_ns, to_ns);
        double area = grid->area + part;

        close_cell(grid, area);
        pass_on(grid + 1, end, grid->step_ns, area);
        rest -= part;
        from_ns = to_ns;
    }
    grid->filled_ns += slice->to_ns - from_ns;
    grid->area += rest;
}

static void interrupt(struct jk_grid *grid, const struct jk_grid *end)
{
    if (grid->filled_ns)
        pass_on(grid + 1, end, grid->filled_ns, grid->area);
    jk_welch_break(&grid->welch);
    grid->filled_ns = 0;
    grid->area = 0;
}

static void add_slices(struct jk_spectrum *spectrum, const struct jk_slice *slices, size_t count)
{
    const struct jk_grid *end = spectrum->grids + spectrum->grid_count;

    for (const struct jk_slice *slice = slices; slice < slices + count; slice++) {
        struct jk_grid *grid = spectrum->grids;

        /* A device that comes or goes makes a step that the load never took. */
        if (slice->devices != spectrum->devices)
            for (size_t i = 0; i < spectrum->grid_count; i++)
                interrupt(&spectrum->grids[i], end);
        spectrum->devices = slice->devices;
        while (grid < end && slice->to_ns - slice->from_ns > MOST_CELLS_IN_A_SLICE * grid->step_ns)
            interrupt(grid++, end);
        if (grid < end)
            fill_cells(grid, end, slice);
    }
}

/* The mean length of the slices, without those that are far longer than most. */
static int64_t usual_length_ns(const struct jk_slice *slices, size_t count)
{
    double lengths[JK_PACING_SLICES], sum = 0;
    size_t known = 0, used = 0;

    for (size_t i = 0; i < count; i++)
        if (slices[i].devices)
            lengths[known++] = (double)(slices[i].to_ns - slices[i].from_ns);

    double median = jk_median(lengths, known);

    while (used < known && lengths[used] <= MOST_CELLS_IN_A_SLICE * median)
        sum += lengths[used++];
    return used ? llrint(sum / (double)used) : JK_SECOND;
}

static void lay_grids(struct jk_spectrum *spectrum)
{
    int64_t step_ns = usual_length_ns(spectrum->pacing, spectrum->pacing_count);

    step_ns = JK_MIN(step_ns, JK_LATEST / JK_SEGMENT);
    for (; spectrum->grid_count < JK_GRIDS && step_ns <= JK_LATEST / JK_SEGMENT;
         step_ns *= COARSENING) {
        spectrum->grids[spectrum->grid_count].step_ns = step_ns;
        spectrum->grids[spectrum->grid_count++].per_step = 1 / (double)step_ns;
    }
    add_slices(spectrum, spectrum->pacing, spectrum->pacing_count);
}

void jk_spectrum_add(struct jk_spectrum *spectrum, const struct jk_slice *slices, size_t count)
{
    for (; count && !spectrum->grid_count; slices++, count--) {
        /* While devices are still joining, slices say nothing of the pace. */
        if (spectrum->pacing_count == 1 && spectrum->pacing[0].devices < slices->devices)
            spectrum->pacing_count = 0;
        spectrum->pacing[spectrum->pacing_count++] = *slices;
        if (spectrum->pacing_count == JK_PACING_SLICES)
            lay_grids(spectrum);
    }
    add_slices(spectrum, slices, count);
}

static double cycle_hz(const struct jk_grid *grid)
{
    return jk_welch_resolution(&grid->welch) / JK_SEGMENT / jk_seconds(grid->step_ns);
}

size_t jk_spectrum_finish(struct jk_spectrum *spectrum, int64_t sample_step_ns,
                          struct jk_band bands[JK_GRIDS])
{
    const struct jk_grid *useful[JK_GRIDS];
    size_t useful_count = 0, count = 0;

    if (!spectrum->grid_count)
        lay_grids(spectrum);
    for (size_t i = 0; i < spectrum->grid_count; i++) {
        struct jk_grid *grid = &spectrum->grids[i];

        jk_welch_break(&grid->welch);
        if (grid->welch.weight > 0 &&
            (!useful_count || cycle_hz(grid) < cycle_hz(useful[useful_count - 1]) / 1.5))
            useful[useful_count++] = grid;
    }

    double top_hz = sample_step_ns ? 0.5 / jk_seconds(sample_step_ns) : INFINITY;
    double from_hz = useful_count ? FEWEST_CYCLES * cycle_hz(useful[useful_count - 1]) : 0;

    while (useful_count--) {
        const struct jk_grid *grid = useful[useful_count];
        double bin_hz = 1 / jk_seconds(grid->step_ns) / JK_SEGMENT;
        double to_hz = useful_count ? HANDOVER_CYCLES * cycle_hz(useful[useful_count - 1]) : top_hz;
        double end = fmin(fmin(to_hz, top_hz) / bin_hz, JK_SEGMENT * (useful_count ? 0.25 : 0.5));
        struct jk_band band = { &grid->welch, bin_hz, (size_t)ceil(from_hz / bin_hz - 1e-6),
                                (size_t)ceil(end - 1e-6) };

        if (band.first < band.end) {
            bands[count++] = band;
            from_hz = end * bin_hz;
        }
    }
    return count;
}
