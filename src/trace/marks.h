/* The trace's side list of phases. */
#pragma once

#include "trace/trace.h"

#define JK_MOST_MARKS 65536
#define JK_MOST_PHASES 1024

/* The phase at a time; "" before the first mark. */
const char *jk_marks_phase_at(const struct jk_trace *trace, int64_t time_ns);
/* Starts a phase, no earlier than the last mark. Returns 1, or -1, or 0 when a limit is reached:
 * then no phase lasts from this time on. */
int jk_marks_add(struct jk_trace *trace, int64_t time_ns, const char *phase, struct jk_error *err);
