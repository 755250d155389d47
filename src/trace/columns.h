/* One device's readings, gathered for a block. */
#pragma once

#include "trace/trace.h"

/* Starts zeroed. */
struct jk_columns {
    int64_t *time_ns;
    double *power_w;
    double *counter_j;
    size_t count;
    size_t capacity;
};

int jk_columns_reserve(struct jk_columns *columns, size_t needed, struct jk_error *err);
void jk_columns_free(struct jk_columns *columns);

static inline int jk_columns_add(struct jk_columns *columns, int64_t time_ns, double power_w,
                                 double counter_j, struct jk_error *err)
{
    if (columns->count == columns->capacity &&
        jk_columns_reserve(columns, columns->count + 1, err) < 0)
        return -1;
    columns->time_ns[columns->count] = time_ns;
    columns->power_w[columns->count] = power_w;
    columns->counter_j[columns->count++] = counter_j;
    return 0;
}

static inline struct jk_block jk_columns_block(const struct jk_columns *columns, size_t device)
{
    return (struct jk_block){ .device = device,
                              .count = columns->count,
                              .time_ns = columns->time_ns,
                              .power_w = columns->power_w,
                              .counter_j = columns->counter_j };
}
