/* Tables with a row for each statistic of one reading: its minimum, mean, maximum and so on. */
#pragma once

#include "formats/log/layout.h"

/* Leaves only the rows of means in the preview. */
int jk_find_statistic(struct jk_survey *survey, struct jk_error *err);
bool jk_names_mean(struct jk_span cell);
