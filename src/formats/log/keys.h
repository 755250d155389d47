/* How a table tells its devices' rows apart. */
#pragma once

#include "formats/log/layout.h"

/* By columns that name the device. */
int jk_find_keys(struct jk_survey *survey, struct jk_error *err);
/* Without such columns: by taking turns. Needs the measures. */
int jk_find_turns(struct jk_survey *survey, struct jk_error *err);

/* Whether two previewed rows are of one device. */
bool jk_same_device(const struct jk_survey *survey, size_t row, size_t other);
/* Finds the same device's nearest row that is at least `lag` rows above. */
bool jk_earlier_row(const struct jk_survey *survey, size_t row, size_t lag, size_t *earlier);
