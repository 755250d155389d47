/* A range query to a live Prometheus server, as a trace. */
#pragma once

#include "formats/log/options.h"
#include "trace/trace.h"

struct jk_range_query {
    const char *url;
    const char *expression;
    int64_t from_ns, to_ns, step_ns;
};

/* Asks for as many pages as the server's limits make necessary. */
struct jk_trace *jk_prometheus_open(const struct jk_range_query *query,
                                    const struct jk_read_options *options, struct jk_error *err);
