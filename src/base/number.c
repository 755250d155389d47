#include "base/number.h"

#include <limits.h>
#include <math.h>

#include "base/memory.h"

const double jk_powers_of_ten[23] = { 1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                      1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22 };

enum { LARGEST_EXPONENT = 100000 };

static size_t scan_exponent(struct jk_span text, int *exponent)
{
    size_t at = 1;
    int value = 0;

    if (text.length < 2 || jk_lower(text.start[0]) != 'e')
        return 0;

    bool negative = text.start[at] == '-';

    at += negative || text.start[at] == '+';
    if (at == text.length || !jk_is_digit(text.start[at]))
        return 0;
    for (; at < text.length && jk_is_digit(text.start[at]); at++)
        value = JK_MIN(value * 10 + (text.start[at] - '0'), LARGEST_EXPONENT);
    *exponent += negative ? -value : value;
    return at;
}

size_t jk_decimal_scan(struct jk_span text, char point, struct jk_decimal *number)
{
    bool any_digit = false, in_fraction = false;
    size_t at = 0;

    *number = (struct jk_decimal){ 0 };
    if (text.length && (text.start[0] == '-' || text.start[0] == '+'))
        number->negative = text.start[at++] == '-';
    for (; at < text.length; at++) {
        char c = text.start[at];

        if (c == point && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!jk_is_digit(c))
            break;
        any_digit = true;
        if (number->digits < UINT64_C(1000000000000000000)) {
            number->digits = number->digits * 10 + (uint64_t)(c - '0');
            number->exponent -= in_fraction;
        } else {
            number->exponent += !in_fraction;
        }
    }
    return any_digit ? at + scan_exponent(jk_span_after(text, at), &number->exponent) : 0;
}

double jk_decimal_value(struct jk_decimal number)
{
    double value = (double)number.digits;
    int size = abs(number.exponent);
    double scale = size < (int)JK_COUNT(jk_powers_of_ten) ? jk_powers_of_ten[size] : pow(10, size);

    if (number.digits)
        value = number.exponent < 0 ? value / scale : value * scale;
    return number.negative ? -value : value;
}

bool jk_decimal_scale(struct jk_decimal number, int shift, int64_t *scaled)
{
    uint64_t digits = number.digits;
    int exponent = number.exponent + shift;

    for (; exponent < 0 && digits; exponent++)
        digits /= 10;
    for (; exponent > 0 && digits; exponent--) {
        if (digits > INT64_MAX / 10)
            return false;
        digits *= 10;
    }
    if (digits > INT64_MAX)
        return false;
    *scaled = number.negative ? -(int64_t)digits : (int64_t)digits;
    return true;
}

bool jk_parse_real(struct jk_span text, double *value)
{
    struct jk_decimal number;

    if (!text.length || jk_decimal_scan(text, '.', &number) != text.length)
        return false;
    *value = jk_decimal_value(number);
    return isfinite(*value);
}

bool jk_parse_index(struct jk_span text, unsigned *value)
{
    uint64_t parsed = 0;

    for (size_t i = 0; i < text.length; i++) {
        if (!jk_is_digit(text.start[i]))
            return false;
        parsed = parsed * 10 + (uint64_t)(text.start[i] - '0');
        if (parsed > UINT_MAX)
            return false;
    }
    *value = (unsigned)parsed;
    return text.length > 0;
}

void jk_text_add_scaled(struct jk_text *text, int64_t scaled, int decimals)
{
    char buffer[48], *end = buffer + sizeof(buffer), *at = end;
    uint64_t digits = scaled < 0 ? -(uint64_t)scaled : (uint64_t)scaled;

    for (; decimals > 0 && digits % 10 == 0; decimals--)
        digits /= 10;
    for (int place = 0; digits || place <= decimals; place++, digits /= 10) {
        if (place && place == decimals)
            *--at = '.';
        *--at = (char)('0' + digits % 10);
    }
    if (scaled < 0)
        *--at = '-';
    jk_text_add_span(text, jk_span_between(at, end));
}

void jk_text_add_fixed(struct jk_text *text, double value, int decimals)
{
    if (!isfinite(value))
        return;
    while (decimals > 0 && fabs(value) * jk_powers_of_ten[decimals] > 1e18)
        decimals--;
    if (fabs(value) > 1e18)
        jk_text_printf(text, "%.0f", value);
    else
        jk_text_add_scaled(text, llrint(value * jk_powers_of_ten[decimals]), decimals);
}

double jk_round_places(double value, int decimals)
{
    return rint(value * jk_powers_of_ten[decimals]) / jk_powers_of_ten[decimals];
}

double jk_round_digits(double value, int significant)
{
    if (!isnormal(value))
        return value;

    int decimals = significant - 1 - (int)floor(log10(fabs(value)));

    if (decimals < 0 || decimals >= (int)JK_COUNT(jk_powers_of_ten))
        return value;
    return jk_round_places(value, decimals);
}

static int compare_reals(const void *a, const void *b)
{
    return JK_COMPARE(*(const double *)a, *(const double *)b);
}

double jk_median(double *values, size_t count)
{
    if (!count)
        return NAN;
    qsort(values, count, sizeof(*values), compare_reals);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
