/* One attempt's samples file, as a source of a trace. */
#pragma once

#include "trace/trace.h"

/* Its devices are the next `device_count` that the caller adds to the trace. The file names them
 * by their ids less the first `prefix_length` characters. */
int jk_samples_add(struct jk_trace *trace, const char *path, int64_t start_ns, size_t device_count,
                   size_t prefix_length, struct jk_error *err);
