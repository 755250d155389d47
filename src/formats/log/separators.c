#include "formats/log/separators.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A bit for each of 64 bytes. */
struct marks {
    uint64_t delimiters, feeds, returns, specials;
};

/* Eight places are written whether or not there are so many, which saves a branch for each. */
ALWAYS_INLINE void add_places(uint32_t *places, uint64_t bits, uint32_t base)
{
    do {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            *places++ = base + (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << 63);
            bits &= bits - 1;
        }
    } while (bits);
}

ALWAYS_INLINE void find_with(struct marks (*mark)(const char *, char), const char *text,
                             size_t length, char delimiter, struct jk_separators *found)
{
    uint32_t *places = found->places;
    uint64_t unusual = 0, last_return = 0;
    size_t lines = 0;

    for (size_t at = 0; at < length; at += 64) {
        struct marks marks = mark(text + at, delimiter);
        uint64_t inside = length - at >= 64 ? UINT64_MAX : (UINT64_C(1) << (length - at)) - 1;
        uint64_t separators = (marks.delimiters | marks.feeds) & inside;

        unusual |= (marks.specials | ((marks.returns << 1 | last_return) & ~marks.feeds)) & inside;
        last_return = marks.returns >> 63;
        lines += (size_t)__builtin_popcountll(marks.feeds & inside);
        add_places(places, separators, (uint32_t)at);
        places += __builtin_popcountll(separators);
    }
    found->count = (size_t)(places - found->places);
    found->lines = lines;
    found->unusual = unusual != 0;
}

/* A bit for each of the word's bytes that is `wanted`. */
ALWAYS_INLINE uint64_t match_word(uint64_t word, char wanted)
{
    const uint64_t ones = 0x0101010101010101, low_bits = 0x7f * ones;
    uint64_t differences = word ^ (unsigned char)wanted * ones;
    uint64_t equal = ~(((differences & low_bits) + low_bits) | differences | low_bits);

    return (equal >> 7) * 0x0102040810204080 >> 56;
}

ALWAYS_INLINE struct marks mark_portably(const char *bytes, char delimiter)
{
    struct marks marks = { 0 };
    uint64_t word;

    for (int at = 0; at < 64; at += 8) {
        memcpy(&word, bytes + at, sizeof(word));
        marks.delimiters |= match_word(word, delimiter) << at;
        marks.feeds |= match_word(word, '\n') << at;
        marks.returns |= match_word(word, '\r') << at;
        marks.specials |= match_word(word | 0x0101010101010101, '#') << at; /* '"' is '#' - 1 */
    }
    return marks;
}

void jk_find_separators_portably(const char *text, size_t length, char delimiter,
                                 struct jk_separators *found)
{
    find_with(mark_portably, text, length, delimiter, found);
}

#ifdef __x86_64__
#define WITH_AVX2 __attribute__((target("avx2,bmi,popcnt")))

WITH_AVX2 ALWAYS_INLINE uint64_t match_vectors(__m256i low, __m256i high, char wanted)
{
    __m256i all_wanted = _mm256_set1_epi8(wanted);

    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, all_wanted)) |
           (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, all_wanted)) << 32;
}

WITH_AVX2 ALWAYS_INLINE struct marks mark_with_avx2(const char *bytes, char delimiter)
{
    __m256i low = _mm256_loadu_si256((const __m256i_u *)bytes);
    __m256i high = _mm256_loadu_si256((const __m256i_u *)(bytes + 32));
    __m256i ones = _mm256_set1_epi8(1);

    return (struct marks){ match_vectors(low, high, delimiter), match_vectors(low, high, '\n'),
                           match_vectors(low, high, '\r'),
                           match_vectors(_mm256_or_si256(low, ones), _mm256_or_si256(high, ones),
                                         '#') };
}

WITH_AVX2 static void find_with_avx2(const char *text, size_t length, char delimiter,
                                     struct jk_separators *found)
{
    find_with(mark_with_avx2, text, length, delimiter, found);
}
#endif

jk_separator_finder *jk_best_separator_finder(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
        return find_with_avx2;
#endif
    return jk_find_separators_portably;
}
