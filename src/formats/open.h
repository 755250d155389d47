/* Opens whatever a user names as one trace: run records, logs, and folders of logs. */
#pragma once

#include "formats/log/options.h"
#include "trace/trace.h"

/* Several paths are several nodes of one run. */
struct jk_trace *jk_trace_open(char *const *paths, size_t count,
                               const struct jk_read_options *options, struct jk_error *err);
