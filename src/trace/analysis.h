/* Reads a trace as often as it takes to get its sums right: once, unless it holds a surprise. */
#pragma once

#include "trace/pass.h"

/* Told the share of the current pass that is done. */
typedef void jk_progress(void *context, double done);

/* Returns the final pass, for jk_pass_free(). `progress` may be NULL. */
struct jk_pass *jk_analyze(struct jk_trace *trace, struct jk_pass_options options,
                           jk_progress *progress, void *context, struct jk_error *err);
