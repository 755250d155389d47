/* Any power log, as a source of a trace. */
#pragma once

#include "base/input.h"
#include "formats/log/options.h"
#include "trace/trace.h"

/* The file is opened when it is first read. `label` goes before each device's id, unless it is "".
 */
int jk_log_add(struct jk_trace *trace, const char *path, const char *label,
               const struct jk_read_options *options, struct jk_error *err);
/* Takes over `input`, even on failure. */
int jk_log_add_input(struct jk_trace *trace, struct jk_input *input, const char *label,
                     const struct jk_read_options *options, struct jk_error *err);
