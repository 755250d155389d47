#include "trace/columns.h"

#include "base/memory.h"

int jk_columns_reserve(struct jk_columns *columns, size_t needed, struct jk_error *err)
{
    size_t times = columns->capacity, powers = columns->capacity, counters = columns->capacity;

    if (JK_RESERVE(columns->time_ns, times, needed, err) < 0 ||
        JK_RESERVE(columns->power_w, powers, needed, err) < 0 ||
        JK_RESERVE(columns->counter_j, counters, needed, err) < 0)
        return -1;
    columns->capacity = times;
    return 0;
}

void jk_columns_free(struct jk_columns *columns)
{
    free(columns->time_ns);
    free(columns->power_w);
    free(columns->counter_j);
    *columns = (struct jk_columns){ 0 };
}
