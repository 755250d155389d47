/* Which of a table's measures hold the same energy as others, and must not be added to them. */
#pragma once

#include "formats/log/layout.h"

/* Sets aside parts, totals beside their parts, and second meters. Fails when the names do not say
 * whether the columns are to be added. */
int jk_set_overlaps_aside(struct jk_survey *survey, struct jk_error *err);
/* For a measure that turned up after the first rows. */
void jk_set_late_measure_aside(struct jk_layout *layout);
