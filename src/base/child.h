/* Helper programs whose output we read. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/text.h"

struct jk_child {
    pid_t pid; /* 0 when none is running */
    int output_fd;
};

/* Searches PATH. Its input is empty, and its errors are shown only if `show_errors`. */
int jk_child_start(struct jk_child *child, const char *const *argv, bool show_errors,
                   struct jk_error *err);
/* Whether it prints something before it ends and before the monotonic deadline. */
bool jk_child_await_output(const struct jk_child *child, int64_t deadline_ns);
/* Collects the first MiB of its output. Returns its exit status, or -1 if a signal ended it or it
 * had to be killed at the monotonic deadline. */
int jk_child_finish(struct jk_child *child, int64_t deadline_ns, struct jk_text *output);
