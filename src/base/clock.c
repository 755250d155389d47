#include "base/clock.h"

#include <errno.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * JK_SECOND + now.tv_nsec;
}

int64_t jk_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t jk_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

void jk_sleep_until(int64_t monotonic_ns)
{
    struct timespec until = jk_timespec(monotonic_ns);

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}
