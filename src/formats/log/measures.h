/* Which columns or metrics hold power and energy, and in what units. */
#pragma once

#include "formats/log/layout.h"

int jk_find_measures(struct jk_survey *survey, struct jk_error *err);

/* Where a metric's values go. */
struct jk_route {
    size_t measure;
    enum jk_quantity quantity; /* JK_NO_QUANTITY for a metric that is ignored */
};

/* For a metric that is met while reading; it becomes a new measure if it is a new thing. */
int jk_route_metric(struct jk_layout *layout, struct jk_span metric, struct jk_span unit,
                    struct jk_route *route, struct jk_error *err);
