/* What a user can say about a log that the log does not say itself. */
#pragma once

#include "base/date.h"

enum jk_energy_form { JK_ENERGY_UNSAID, JK_ENERGY_COUNTER, JK_ENERGY_PER_ROW };

/* Zero means "work it out". Columns are given by name, or by number from 1. The strings are
 * borrowed for the life of the trace. */
struct jk_read_options {
    int64_t interval_ns;
    const char *time_column;   /* or "none" */
    const char *device_column; /* or "none" */
    char *const *power_columns;
    size_t power_column_count;
    const char *unit;
    enum jk_energy_form energy_form;
    int64_t time_unit_ns;
    enum jk_date_order date_order;
    unsigned devices_in_turn;
    unsigned boundaries; /* what to count; one kind also names what an unlabelled log measures */
    char decimal_mark;
    bool drop_zeros;
    bool skip_bad_rows;
};
