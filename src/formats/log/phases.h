/* A table's column of phases, as the trace's marks. */
#pragma once

#include "formats/log/series.h"

/* Starts zeroed, and outlives a rewind, so that no row is marked twice. */
struct jk_phase_reader {
    uint64_t rows; /* of the leading series, so far */
    int64_t latest_ns;
    bool marked, stopped;
    struct jk_text name;
};

/* After each row. The phases are those of the first series of the first log that has any. */
int jk_phases_follow(struct jk_phase_reader *reader, const struct jk_series_table *series,
                     struct jk_span cell, struct jk_trace *trace, struct jk_error *err);
