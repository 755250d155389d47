/* Reads eight bytes of a number at once, in an ordinary register. Little-endian only. */
#pragma once

#include <stdint.h>
#include <string.h>

#define JK_EACH_BYTE UINT64_C(0x0101010101010101)

static inline uint64_t jk_load_word(const char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* The first `count` bytes, from 0 to 8, with the rest zeroed. */
static inline uint64_t jk_first_bytes(uint64_t word, size_t count)
{
    return count < 8 ? word & ((UINT64_C(1) << 8 * count) - 1) : word;
}

/* The top bit of each byte that is no digit. */
static inline uint64_t jk_non_digits(uint64_t word)
{
    uint64_t values = word ^ '0' * JK_EACH_BYTE;

    return (((values & 0x7f * JK_EACH_BYTE) + 0x76 * JK_EACH_BYTE) | values) & 0x80 * JK_EACH_BYTE;
}

/* The place of the first byte that jk_non_digits() marked; 7 at most. */
static inline size_t jk_first_marked(uint64_t marks)
{
    return (size_t)__builtin_ctzll(marks | UINT64_C(1) << 63) / 8;
}

/* Eight digits as a number. A zero byte counts as the digit 0. */
static inline uint64_t jk_eight_digits(uint64_t word)
{
    word = (word & 0x0f * JK_EACH_BYTE) * (10 * 256 + 1) >> 8;
    word = (word & 0x00ff00ff00ff00ff) * (100 * 65536 + 1) >> 16;
    return (word & 0x0000ffff0000ffff) * (UINT64_C(10000) << 32 | 1) >> 32;
}
