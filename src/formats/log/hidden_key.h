/* Finds a column that tells devices apart under a name that we do not know. Read as one device,
 * several would give their mean in place of their sum. */
#pragma once

#include "formats/log/layout.h"

/* After the known keys, the measures and the turns. Fails when the column may be something else. */
int jk_find_hidden_key(struct jk_survey *survey, struct jk_error *err);
