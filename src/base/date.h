/* Dates and times of day, as people and programs spell them. */
#pragma once

#include "base/clock.h"
#include "base/text.h"

enum jk_date_order { JK_ORDER_UNKNOWN, JK_DAY_FIRST, JK_MONTH_FIRST };

struct jk_stamp {
    bool has_date;
    bool has_time;
    bool has_zone;
    bool lacks_hour; /* "17:19.6", a spreadsheet's default for a time with milliseconds */
    /* In 04/05/2024, `day` and `month` hold the first and second number until an order is given. */
    bool needs_order;
    enum jk_date_order evident_order; /* from a number over 12, or from dots */
    int year, month, day;
    int64_t time_ns; /* since midnight, less the zone's offset */
};

/* Reads a date, a time of day, or both. False unless that is all the text. */
bool jk_stamp_parse(struct jk_span text, struct jk_stamp *stamp);
/* Time since 1970, or since midnight without a date. A time without a zone is read as UTC.
 * False for a date that does not exist. */
bool jk_stamp_time(const struct jk_stamp *stamp, enum jk_date_order order, int64_t *time_ns);

/* False for a date that does not exist or is out of range. */
bool jk_date_midnight(int year, int month, int day, int64_t *time_ns);

struct jk_civil {
    int year, month, day, weekday; /* Sunday is 0 */
    int64_t time_ns;
};

struct jk_civil jk_civil_of(int64_t time_ns);
/* "2026-01-05T09:30:00.250Z" */
void jk_text_add_iso(struct jk_text *text, int64_t time_ns);
