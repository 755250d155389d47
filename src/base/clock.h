/* Times as nanoseconds, and the machine's clocks. */
#pragma once

#include <stdint.h>
#include <time.h>

#define JK_MICROSECOND INT64_C(1000)
#define JK_MILLISECOND INT64_C(1000000)
#define JK_SECOND INT64_C(1000000000)
#define JK_MINUTE (60 * JK_SECOND)
#define JK_HOUR (60 * JK_MINUTE)
#define JK_DAY (24 * JK_HOUR)

/* Every time lies between these (the years 1827 to 2112), so no difference of two overflows. */
#define JK_LATEST INT64_C(4500000000000000000)
#define JK_EARLIEST (-JK_LATEST)
/* A length of time longer than any difference of two times. */
#define JK_FOREVER INT64_MAX

static inline double jk_seconds(int64_t length_ns)
{
    return (double)length_ns / 1e9;
}

static inline struct timespec jk_timespec(int64_t time_ns)
{
    return (struct timespec){ .tv_sec = time_ns / JK_SECOND, .tv_nsec = time_ns % JK_SECOND };
}

int64_t jk_monotonic_ns(void);
int64_t jk_wall_ns(void);
void jk_sleep_until(int64_t monotonic_ns);
