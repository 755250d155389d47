/* Puts readings that came in any order into time order, spilling to a temporary file. */
#pragma once

#include "trace/trace.h"

struct jk_sorter;

/* Holds about `capacity` readings in memory. */
struct jk_sorter *jk_sorter_new(size_t capacity, struct jk_error *err);
void jk_sorter_free(struct jk_sorter *sorter);

int jk_sorter_add(struct jk_sorter *sorter, const struct jk_block *block, struct jk_error *err);

/* Ends the adding, or starts the reading again. */
int jk_sorter_rewind(struct jk_sorter *sorter, struct jk_error *err);
/* All devices advance together. Readings at the same time keep the order that they came in.
 * Returns 1, 0 at the end, or -1. */
int jk_sorter_next(struct jk_sorter *sorter, struct jk_batch *batch, struct jk_error *err);
double jk_sorter_progress(const struct jk_sorter *sorter);
