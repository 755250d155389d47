#include "trace/gather.h"

#include "base/memory.h"

int jk_gather_reserve(struct jk_gather *gather, size_t slots, struct jk_error *err)
{
    if (JK_RESERVE(gather->blocks, gather->block_capacity, slots, err) < 0)
        return -1;
    return JK_RESERVE(gather->slots, gather->slot_capacity, slots, err);
}

int jk_gather_add(struct jk_gather *gather, size_t slot, int64_t time_ns, double power_w,
                  double counter_j, struct jk_error *err)
{
    if (jk_gather_reserve(gather, slot + 1, err) < 0)
        return -1;
    gather->count++;
    return jk_columns_add(&gather->slots[slot], time_ns, power_w, counter_j, err);
}

void jk_gather_take(struct jk_gather *gather, const size_t *devices, size_t first_device,
                    struct jk_batch *batch)
{
    *batch = (struct jk_batch){ gather->blocks, 0, JK_EARLIEST, JK_NO_SOURCE };
    for (size_t slot = 0; slot < gather->slot_capacity; slot++) {
        const struct jk_columns *columns = &gather->slots[slot];

        if (!columns->count)
            continue;
        gather->blocks[batch->count++] =
            jk_columns_block(columns, devices ? devices[slot] : first_device + slot);
        batch->frontier_ns = JK_MAX(batch->frontier_ns, columns->time_ns[columns->count - 1]);
    }
    jk_gather_clear(gather);
}

void jk_gather_clear(struct jk_gather *gather)
{
    for (size_t slot = 0; slot < gather->slot_capacity; slot++)
        gather->slots[slot].count = 0;
    gather->count = 0;
}

void jk_gather_free(struct jk_gather *gather)
{
    for (size_t slot = 0; slot < gather->slot_capacity; slot++)
        jk_columns_free(&gather->slots[slot]);
    free(gather->slots);
    free(gather->blocks);
    *gather = (struct jk_gather){ 0 };
}
