/* cmocka, and what the unit tests share. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* cmocka's own comparison is in single precision, and passes NaN. */
#define assert_near(actual, expected, tolerance)                                                   \
    check_near(actual, expected, tolerance, #actual, __LINE__)

static inline void check_near(double actual, double expected, double tolerance, const char *what,
                              int line)
{
    if (!(fabs(actual - expected) <= tolerance))
        fail_msg("line %d: %s is %.15g, not %.15g", line, what, actual, expected);
}

/* From 0 up to 1; the same for the same seed. */
static inline double random_share(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (double)(*seed >> 11) * 0x1p-53;
}
