/* Reads a run record: every attempt on every node, finished or not. */
#pragma once

#include "trace/trace.h"

/* Whether `path` is a record's folder, its run.json, or one attempt's samples. */
bool jk_is_record(const char *path);
/* Adds its attempts to the trace. `label` goes before each device's id, unless it is "". */
int jk_record_read(struct jk_trace *trace, const char *path, const char *label,
                   struct jk_error *err);
