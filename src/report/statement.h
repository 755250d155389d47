/* A methods paragraph and a LaTeX table for a paper. */
#pragma once

#include "base/json.h"

/* From a sum of runs (study/project.h), with its emissions if it has them. A new object, with
 * `paragraph` as plain text and `latex` as both the paragraph and the table. */
json_t *jk_statement_result(const json_t *sum);
