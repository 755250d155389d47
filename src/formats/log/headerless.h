/* Names for the columns of a table that has none. */
#pragma once

#include "formats/log/layout.h"

/* Names what the values make plain. The other columns keep their numbers, for the options. */
int jk_name_columns(struct jk_survey *survey, struct jk_error *err);
