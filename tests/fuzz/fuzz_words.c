/* Any bytes as a date, a length of time, a number, a column's name and an address. */
#include <stdlib.h>

#include "base/http.h"
#include "base/units.h"
#include "formats/log/label.h"
#include "formats/log/value.h"
#include "formats/window.h"
#include "fuzz.h"

static bool read_date(struct jk_span text, int64_t *time_ns)
{
    struct jk_stamp stamp;

    return jk_stamp_parse(text, &stamp) && jk_stamp_time(&stamp, stamp.evident_order, time_ns);
}

/* A date that we write must read back as the same millisecond. */
static void check_date(struct jk_span text)
{
    struct jk_text written = { 0 };
    int64_t time_ns, again_ns;

    if (!read_date(text, &time_ns) || time_ns < 0 || jk_civil_of(time_ns).year > 2100)
        return;
    jk_text_add_iso(&written, time_ns);
    if (!read_date(jk_text_span(&written), &again_ns) ||
        again_ns != time_ns - time_ns % JK_MILLISECOND)
        abort();
    jk_text_free(&written);
}

static void check_number(struct jk_span text, char decimal_mark)
{
    struct jk_decimal number;
    struct jk_span suffix;
    int64_t scaled;

    if (jk_value_scan(text, decimal_mark, &number, &suffix) != JK_VALUE_NUMBER)
        return;
    if (suffix.length >= text.length || jk_decimal_value(number) * (number.negative ? -1 : 1) < 0)
        abort();
    jk_decimal_scale(number, 9, &scaled);
}

static void check_option(const char *text)
{
    struct jk_text shown = { 0 };
    struct jk_moment moment;
    struct jk_error err;
    unsigned boundaries;
    int64_t length_ns;

    if ((jk_parse_duration(text, &length_ns, &err) == 0 && length_ns < 0) ||
        (jk_moment_parse(text, JK_ORDER_UNKNOWN, &moment, &err) == 0 &&
         llabs(moment.time_ns) > JK_LATEST))
        abort();
    jk_boundaries_parse(text, &boundaries, &err);
    jk_url_add_shown(&shown, text);
    if (strchr(jk_text_string(&shown), '@'))
        abort();
    jk_text_free(&shown);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jk_span text = { (const char *)data, size };
    char option[512];

    check_date(text);
    check_number(text, '.');
    check_number(text, ',');
    jk_label_parse(text);
    jk_plain_name(text);
    jk_span_copy(option, sizeof(option), text);
    check_option(option);
    return 0;
}
