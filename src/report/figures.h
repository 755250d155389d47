/* The statistics of the total, as keys of a result. */
#pragma once

#include "report/report.h"
#include "trace/shape.h"
#include "trace/summary.h"

extern const struct jk_field jk_shape_fields[];
extern const struct jk_field jk_window_fields[];
extern const struct jk_field jk_phase_fields[];
extern const struct jk_field jk_duration_curve_fields[];
extern const struct jk_field jk_spectrum_fields[];

/* After the last pass. A figure that the trace cannot support is null. `rated_w` may be NaN. */
int jk_figures_add(json_t *result, struct jk_shape *shape, const struct jk_summary *summary,
                   double rated_w, struct jk_error *err);
/* The `timeline` of a result, in at most `columns` columns. */
json_t *jk_timeline_result(const struct jk_shape *shape, size_t columns);
