/* Decimal numbers to and from text, the same in every locale. */
#pragma once

#include <stdint.h>

#include "base/text.h"

/* A number as it was written: digits times ten to the power of exponent. */
struct jk_decimal {
    uint64_t digits;
    int exponent;
    bool negative;
};

/* Exact powers of ten, up to 1e22. */
extern const double jk_powers_of_ten[23];

/* Reads a number from the start of `text`, with `point` as its decimal mark. Returns the
 * characters used, or 0 when there is no number. */
size_t jk_decimal_scan(struct jk_span text, char point, struct jk_decimal *number);
double jk_decimal_value(struct jk_decimal number);
/* The number times 10^shift as an integer, without the rounding that a double would add to an
 * epoch time. False when it does not fit. */
bool jk_decimal_scale(struct jk_decimal number, int shift, int64_t *scaled);

/* True when the whole text is one finite number. */
bool jk_parse_real(struct jk_span text, double *value);
bool jk_parse_index(struct jk_span text, unsigned *value);

/* Writes at most `decimals` places, without trailing zeros; nothing for NaN. */
void jk_text_add_fixed(struct jk_text *text, double value, int decimals);
/* Writes `scaled` / 10^decimals exactly. */
void jk_text_add_scaled(struct jk_text *text, int64_t scaled, int decimals);

double jk_round_places(double value, int decimals);
/* Removes the rounding noise of long sums, so that 3512.1 is not shown as 3512.10000000004. */
double jk_round_digits(double value, int significant);

/* Sorts `values` in place. NaN for none. */
double jk_median(double *values, size_t count);
