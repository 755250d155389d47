#include "formats/log/cells.h"

#include "formats/log/timing.h"

/* An ending that starts with a digit or a mark could be more of the number. */
static struct jk_ending ending_between(const char *at, const char *end)
{
    size_t length = (size_t)(end - at);

    if (at > end || length > 8 || (length && (jk_is_digit(*at) || *at == '.' || *at == ',')))
        return JK_NO_ENDING;

    uint64_t mask = jk_first_bytes(UINT64_MAX, length);

    return (struct jk_ending){ length, mask, jk_load_word(at) & mask };
}

bool jk_learn_time(struct jk_time_form *form, const struct jk_layout *layout, struct jk_span cell,
                   int64_t *time_ns)
{
    const char *at = cell.start, *seconds_end;
    int64_t seconds_ns;

    if (!jk_time_read(layout, jk_span_trim(cell), jk_span_of(""), time_ns))
        return false;
    if (layout->timing.kind == JK_TIME_AS_STAMP && jk_starts_with_minute(cell) &&
        (seconds_end = jk_read_seconds(at + JK_MINUTE_LENGTH, &seconds_ns)))
        *form = (struct jk_time_form){ { jk_load_word(at), jk_load_word(at + 8) },
                                       *time_ns - seconds_ns,
                                       ending_between(seconds_end, at + cell.length) };
    return true;
}

double jk_learn_value(struct jk_ending *ending, const struct jk_layout *layout,
                      const struct jk_channel *channel, struct jk_span cell)
{
    const char *at = cell.start, *end = at + cell.length;
    struct jk_decimal number;
    struct jk_span suffix;
    enum jk_value_kind kind =
        jk_value_scan(jk_span_trim(cell), layout->decimal_mark, &number, &suffix);

    if (kind == JK_VALUE_MISSING && jk_means_missing(jk_span_trim(cell)))
        return NAN;
    if (kind != JK_VALUE_NUMBER || number.negative ||
        (suffix.length && !jk_span_same(suffix, jk_span_of(channel->unit.name))))
        return -1;
    while (at < end && (jk_is_digit(*at) || *at == layout->decimal_mark))
        at++;
    if (jk_span_same(jk_span_trim(jk_span_between(at, end)), suffix))
        *ending = ending_between(at, end);
    return jk_decimal_value(number) * channel->unit.scale;
}
