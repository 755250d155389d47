/* Sorts readings that come one at a time into a block for each device. */
#pragma once

#include "trace/columns.h"

/* Starts zeroed. Its slots are numbered by the caller, from 0. */
struct jk_gather {
    struct jk_columns *slots;
    size_t slot_capacity;
    struct jk_block *blocks;
    size_t block_capacity;
    size_t count;
};

int jk_gather_reserve(struct jk_gather *gather, size_t slots, struct jk_error *err);
int jk_gather_add(struct jk_gather *gather, size_t slot, int64_t time_ns, double power_w,
                  double counter_j, struct jk_error *err);
/* Hands over what was gathered, until the next addition. Slot i is the device devices[i], or with
 * NULL the device first_device + i. */
void jk_gather_take(struct jk_gather *gather, const size_t *devices, size_t first_device,
                    struct jk_batch *batch);
void jk_gather_clear(struct jk_gather *gather);
void jk_gather_free(struct jk_gather *gather);
