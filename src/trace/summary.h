/* A finished pass as figures for each device and for their total. */
#pragma once

#include "trace/pass.h"
#include "trace/usage.h"

struct jk_summary_row {
    const struct jk_device *device; /* its latest attempt */
    struct jk_usage usage;
    bool shared;
};

/* Borrows the trace's devices. */
struct jk_summary {
    struct jk_summary_row *rows;
    size_t row_count;

    /* Over the counted devices. Its peak is their simultaneous one, and a device with only a
     * counter gives that to integrated_j. */
    struct jk_usage total;
    unsigned boundaries;
    double mean_w;
    double coverage;
    double peak_sum_w; /* the sum of the devices' own peaks */
    double accuracy;   /* of the worst counted sensor; NaN unless all are known */
    bool partial;
    bool shared;
    int64_t start_ns, end_ns, peak_ns;
    int64_t duration_ns; /* without the time between attempts */

    json_t *warnings;
};

struct jk_summary *jk_summary_new(const struct jk_pass *pass, struct jk_error *err);
void jk_summary_free(struct jk_summary *summary);
