/* Quick readers for a chunk's cells. Each has the general reader read one cell, remembers its form,
 * and reads cells of that same form itself, to the very same value. They may look up to eight bytes
 * past a cell's end. */
#pragma once

#include <math.h>

#include "formats/log/digits.h"
#include "formats/log/layout.h"
#include "formats/log/value.h"

/* What follows a number in its cell: a unit, a zone, a CR. */
struct jk_ending {
    size_t length; /* over 8 while none is known */
    uint64_t mask, bytes;
};

#define JK_NO_ENDING ((struct jk_ending){ .length = SIZE_MAX / 2 })

static inline bool jk_ends_with(const struct jk_ending *ending, const char *at, const char *end)
{
    return (size_t)(end - at) == ending->length &&
           (jk_load_word(at) & ending->mask) == ending->bytes;
}

/* "2024/04/05 06:17" is the same for a minute of rows. */
enum { JK_MINUTE_LENGTH = 16 };

struct jk_time_form {
    uint64_t minute[2];
    int64_t minute_ns;
    struct jk_ending ending;
};

/* Reads ":19.635" and returns where it ends, or NULL. */
static inline const char *jk_read_seconds(const char *at, int64_t *time_ns)
{
    uint64_t word = jk_load_word(at), fraction = jk_load_word(at + 4);
    uint64_t tens = (word >> 8 & 0xff) - '0', ones = (word >> 16 & 0xff) - '0';
    size_t places = jk_first_marked(jk_non_digits(fraction));

    if ((word & 0xff) != ':' || tens > 5 || ones > 9)
        return NULL;
    *time_ns = (int64_t)(tens * 10 + ones) * JK_SECOND;
    if ((word >> 24 & 0xff) != '.' || !places)
        return at + 3;
    *time_ns += (int64_t)jk_eight_digits(jk_first_bytes(fraction, places)) * 10;
    return at + 4 + places;
}

/* Unless the hour comes just before, what looks like seconds may be minutes. */
static inline bool jk_starts_with_minute(struct jk_span cell)
{
    return cell.length > JK_MINUTE_LENGTH &&
           memchr(cell.start, ':', cell.length) == cell.start + JK_MINUTE_LENGTH - 3;
}

bool jk_learn_time(struct jk_time_form *form, const struct jk_layout *layout, struct jk_span cell,
                   int64_t *time_ns);

static inline bool jk_quick_time(struct jk_time_form *form, const struct jk_layout *layout,
                                 const char *at, const char *end, int64_t *time_ns)
{
    const char *seconds_end;

    at += *at == ' ';
    if (end - at > JK_MINUTE_LENGTH && jk_load_word(at) == form->minute[0] &&
        jk_load_word(at + 8) == form->minute[1] &&
        (seconds_end = jk_read_seconds(at + JK_MINUTE_LENGTH, time_ns)) &&
        jk_ends_with(&form->ending, seconds_end, end)) {
        *time_ns += form->minute_ns;
        return true;
    }

    int64_t learnt_ns = 0;
    bool readable = jk_learn_time(form, layout, jk_span_between(at, end), &learnt_ns);

    *time_ns = learnt_ns;
    return readable;
}

/* Returns -1 for a cell that only the general reader may judge, and NaN for a missing one. */
double jk_learn_value(struct jk_ending *ending, const struct jk_layout *layout,
                      const struct jk_channel *channel, struct jk_span cell);

/* For up to seven characters of digits and a decimal mark. */
static inline double jk_quick_value(struct jk_ending *ending, const struct jk_layout *layout,
                                    const struct jk_channel *channel, const char *at,
                                    const char *end)
{
    at += *at == ' ';

    uint64_t word = jk_load_word(at), others = jk_non_digits(word);
    size_t whole = jk_first_marked(others), length = whole, digits = whole;

    if (at[whole] == layout->decimal_mark) {
        uint64_t before_mark = (UINT64_C(1) << 8 * whole) - 1;

        length = jk_first_marked(others & (others - 1));
        digits = length - 1;
        word = (word & before_mark) | (word >> 8 & ~before_mark);
    }
    if (!whole || digits < whole || !jk_ends_with(ending, at + length, end))
        return jk_learn_value(ending, layout, channel, jk_span_between(at, end));
    return (double)(int64_t)jk_eight_digits(word << (64 - 8 * digits)) /
           jk_powers_of_ten[digits - whole] * channel->unit.scale;
}
