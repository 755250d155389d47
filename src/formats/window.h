/* The part of a trace that a user asks for. */
#pragma once

#include "base/date.h"
#include "trace/trace.h"

struct jk_moment {
    enum { JK_UNSET, JK_AT_DATE, JK_AT_TIME_OF_DAY, JK_AFTER_START } kind;
    int64_t time_ns;
};

/* A date and time, a time of day, a time since 1970, or a length of time such as 10min. */
int jk_moment_parse(const char *text, enum jk_date_order order, struct jk_moment *moment,
                    struct jk_error *err);

/* Reads the trace once, to place the moments in it. Fails for a window that holds no readings, and
 * warns of one that reaches well past them. An unset moment leaves its end as it is. */
int jk_window_place(struct jk_trace *trace, struct jk_moment from, struct jk_moment to,
                    int64_t *from_ns, int64_t *to_ns, struct jk_error *err);
