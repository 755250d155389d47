/* Allocation that reports its failure, and growable arrays. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/error.h"

#define JK_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define JK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define JK_MAX(a, b) ((a) > (b) ? (a) : (b))
#define JK_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Zeroed memory, to be released with free(). */
void *jk_alloc(size_t size, struct jk_error *err);

int jk_grow(void *array_address, size_t *capacity, size_t needed, size_t item_size,
            struct jk_error *err);

/* Makes room for `needed` items. New items are zeroed; on failure the array is unchanged. */
#define JK_RESERVE(array, capacity, needed, err)                                                   \
    ((array) && (needed) <= (capacity)                                                             \
         ? 0                                                                                       \
         : jk_grow(&(array), &(capacity), needed, sizeof(__typeof__(*(array))), err))
