/* What the libFuzzer targets share. */
#pragma once

#include "formats/log/options.h"
#include "trace/trace.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A path that holds these bytes until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);
/* Analyses and frees the trace. Aborts on a failure without a message, or a figure that cannot
 * be. */
void fuzz_analyze(struct jk_trace *trace);
void fuzz_log(const char *path, const struct jk_read_options *options);
