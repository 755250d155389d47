/* Whether a column of energy is a running counter, or holds the energy of each row. */
#pragma once

#include "formats/log/layout.h"

int jk_find_energy_form(struct jk_survey *survey, struct jk_error *err);
