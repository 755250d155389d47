#include "formats/log/value.h"

/* The length of a separator of thousands at the start of `text`, if three digits follow it. */
static size_t group_separator(struct jk_span text, char decimal_mark)
{
    const char *const separators[] = { decimal_mark == '.' ? "," : ".",
                                       " ",
                                       "'",
                                       "\xc2\xa0",
                                       "\xe2\x80\xaf",
                                       "\xe2\x80\x89",
                                       "\xe2\x80\x99" };

    for (size_t i = 0; text.length >= 4 && i < sizeof(separators) / sizeof(*separators); i++) {
        size_t length = strlen(separators[i]), digits = 0;

        if (!jk_span_starts(text, separators[i]))
            continue;
        while (length + digits < text.length && jk_is_digit(text.start[length + digits]))
            digits++;
        return digits == 3 ? length : 0;
    }
    return 0;
}

/* Scans the number again without its separators of thousands. Returns the characters used. */
static size_t scan_grouped(struct jk_span cell, size_t first_group, char decimal_mark,
                           struct jk_decimal *number)
{
    size_t at = first_group, length = first_group, separator;
    char plain[96];

    memcpy(plain, cell.start, first_group);
    while (length < 32 && (separator = group_separator(jk_span_after(cell, at), decimal_mark))) {
        memcpy(plain + length, cell.start + at + separator, 3);
        length += 3;
        at += separator + 3;
    }
    jk_span_copy(plain + length, sizeof(plain) - length, jk_span_after(cell, at));
    return at + jk_decimal_scan(jk_span_of(plain), decimal_mark, number) - length;
}

enum jk_value_kind jk_value_scan(struct jk_span cell, char decimal_mark, struct jk_decimal *number,
                                 struct jk_span *suffix)
{
    static const char minus_sign[] = "\xe2\x88\x92";
    bool negated = true;

    /* Spreadsheets also write a negative number as "(5)" or "5-". */
    if (cell.length && cell.start[0] & 0x80 && jk_span_starts(cell, minus_sign))
        cell = jk_span_after(cell, strlen(minus_sign));
    else if (cell.length > 2 && cell.start[0] == '(' && cell.start[cell.length - 1] == ')')
        cell = (struct jk_span){ cell.start + 1, cell.length - 2 };
    else if (cell.length > 1 && cell.start[cell.length - 1] == '-')
        cell.length--;
    else
        negated = false;

    size_t used = jk_decimal_scan(cell, decimal_mark, number);

    if (!used)
        return JK_VALUE_MISSING;
    if (used <= 4 && !number->exponent && number->digits && number->digits < 1000 &&
        jk_is_digit(cell.start[used - 1]) &&
        group_separator(jk_span_after(cell, used), decimal_mark))
        used = scan_grouped(cell, used, decimal_mark, number);
    number->negative |= negated;
    *suffix = jk_span_after(cell, used);
    if (suffix->length > 1 && (suffix->start[0] == '.' || suffix->start[0] == ',') &&
        jk_is_digit(suffix->start[1]))
        return JK_VALUE_WRONG_MARK;
    if (suffix->length)
        *suffix = jk_span_trim(*suffix);
    return JK_VALUE_NUMBER;
}

static bool is_number_with(struct jk_span cell, char decimal_mark)
{
    struct jk_decimal number;
    struct jk_span suffix;

    if (jk_value_scan(cell, decimal_mark, &number, &suffix) != JK_VALUE_NUMBER || suffix.length > 6)
        return false;
    for (size_t i = 0; i < suffix.length; i++)
        if (!jk_is_letter(suffix.start[i]) && suffix.start[i] != '%' && !(suffix.start[i] & 0x80))
            return false;
    return true;
}

bool jk_is_number(struct jk_span cell)
{
    return is_number_with(cell, '.') || is_number_with(cell, ',');
}

bool jk_means_missing(struct jk_span cell)
{
    return !cell.length || jk_starts_with_any(cell, "[#") || jk_span_starts(cell, "n/a") ||
           jk_span_among(cell, "- -- na nan null none undefined unknown err!");
}

char jk_evident_mark(struct jk_span cell)
{
    bool with_point = is_number_with(cell, '.'), with_comma = is_number_with(cell, ',');

    if (with_point != with_comma)
        return with_point ? '.' : ',';
    if (with_point &&
        (memchr(cell.start, '.', cell.length) || memchr(cell.start, ',', cell.length)))
        return '?';
    return 0;
}

char jk_mark_of_time(struct jk_span cell, char usual_mark)
{
    size_t digits = 0;

    while (digits < cell.length && jk_is_digit(cell.start[digits]))
        digits++;
    if (digits >= 9 && digits < cell.length &&
        (cell.start[digits] == '.' || cell.start[digits] == ','))
        return cell.start[digits];
    return usual_mark;
}
