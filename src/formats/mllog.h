/* MLPerf's log lines: ":::MLLOG" and a JSON object, perhaps after a prefix such as "0: ". */
#pragma once

#include "base/clock.h"
#include "base/text.h"

#define JK_MLLOG_MARKER ":::MLLOG"

struct jk_mllog_event {
    char key[64], time_ms[32], value[64];
};

/* Returns 1, 0 for a line of another kind, or -1 for a broken event. */
int jk_mllog_parse(struct jk_span line, struct jk_mllog_event *event, struct jk_error *err);

/* From run_start to run_stop in a training log, or from power_begin to power_end in the detail log
 * of an inference run. */
int jk_mllog_window(const char *path, int64_t *from_ns, int64_t *to_ns, struct jk_error *err);

/* What a file that MLPerf keeps beside its nodes' logs holds instead of readings; else NULL. */
const char *jk_mllog_companion(const char *path);
