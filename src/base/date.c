#include "base/date.h"

#include "base/memory.h"

static const char *const month_names[] = { "january",   "february", "march",    "april",
                                           "may",       "june",     "july",     "august",
                                           "september", "october",  "november", "december" };
static const char *const weekday_names[] = { "sunday",   "monday", "tuesday", "wednesday",
                                             "thursday", "friday", "saturday" };

/* The parts of a date as they were met, before their order is known. */
struct date_parts {
    int numbers[3];
    size_t widths[3];
    size_t count;
    int named_month;
    char separator;
};

static size_t take_digits(struct jk_span *text, size_t most, int *value)
{
    size_t width = 0;

    for (*value = 0; width < most && width < text->length && jk_is_digit(text->start[width]);)
        *value = *value * 10 + (text->start[width++] - '0');
    *text = jk_span_after(*text, width);
    return width;
}

static bool take_char(struct jk_span *text, const char *any_of)
{
    if (!text->length || !text->start[0] || !strchr(any_of, text->start[0]))
        return false;
    *text = jk_span_after(*text, 1);
    return true;
}

static struct jk_span take_word(struct jk_span *text)
{
    struct jk_span word = { text->start, 0 };

    while (word.length < text->length && jk_is_letter(word.start[word.length]))
        word.length++;
    *text = jk_span_after(*text, word.length);
    return word;
}

/* The 1-based place of the name that `word` abbreviates, or 0. */
static int find_name(struct jk_span word, const char *const *names, size_t count)
{
    char abbreviation[16];

    jk_span_copy(abbreviation, sizeof(abbreviation), word);
    for (size_t i = 0; word.length >= 3 && i < count; i++)
        if (jk_span_starts(jk_span_of(names[i]), abbreviation))
            return (int)i + 1;
    return 0;
}

static int64_t take_fraction(struct jk_span *text)
{
    int64_t fraction_ns = 0, place_ns = JK_SECOND;
    int digit;

    if (text->length < 2 || !jk_is_digit(text->start[1]) || !take_char(text, ".,"))
        return -1;
    while (take_digits(text, 1, &digit)) {
        place_ns /= 10;
        fraction_ns += digit * place_ns;
    }
    return fraction_ns;
}

/* Reads what follows the first colon of a time whose first number is `hour`. */
static bool take_clock(struct jk_span *text, int hour, struct jk_stamp *stamp)
{
    int minute, second = 0;

    if (!take_digits(text, 2, &minute) || minute > 59)
        return false;

    bool has_seconds = take_char(text, ":");

    if (has_seconds && (!take_digits(text, 2, &second) || second > 60))
        return false;

    int64_t fraction_ns = take_fraction(text);

    stamp->has_time = true;
    stamp->lacks_hour = !has_seconds && fraction_ns >= 0;
    stamp->time_ns = stamp->lacks_hour ? hour * JK_MINUTE + minute * JK_SECOND
                                       : hour * JK_HOUR + minute * JK_MINUTE + second * JK_SECOND;
    stamp->time_ns += JK_MAX(fraction_ns, 0);
    return true;
}

static bool take_offset(struct jk_span *text, int sign, int64_t *offset_ns)
{
    int hours, minutes;

    if (!take_digits(text, 2, &hours) || hours > 14)
        return false;
    take_char(text, ":");
    take_digits(text, 2, &minutes);
    *offset_ns = sign * (hours * JK_HOUR + minutes * JK_MINUTE);
    return minutes < 60;
}

static bool apply_word(struct jk_span word, struct date_parts *parts, struct jk_stamp *stamp,
                       int64_t *offset_ns)
{
    /* Only abbreviations with one common meaning: CST, IST and BST have several. */
    static const struct {
        const char *names;
        int hours;
    } zones[] = { { "z utc gmt", 0 }, { "cet", 1 },  { "cest eet", 2 }, { "eest", 3 },
                  { "jst kst", 9 },   { "edt", -4 }, { "est cdt", -5 }, { "mdt", -6 },
                  { "mst pdt", -7 },  { "pst", -8 } };
    int month = find_name(word, month_names, JK_COUNT(month_names));

    if (month && !parts->named_month) {
        parts->named_month = month;
        return true;
    }
    if (jk_span_among(word, "t at st nd rd th") ||
        find_name(word, weekday_names, JK_COUNT(weekday_names)))
        return true;
    if (!stamp->has_time)
        return false;
    if (jk_span_among(word, "am pm")) {
        stamp->time_ns = stamp->time_ns % (12 * JK_HOUR) + jk_span_is(word, "pm") * 12 * JK_HOUR;
        return true;
    }
    for (size_t i = 0; i < JK_COUNT(zones); i++) {
        if (jk_span_among(word, zones[i].names) && !stamp->has_zone) {
            *offset_ns = zones[i].hours * JK_HOUR;
            stamp->has_zone = true;
            return true;
        }
    }
    /* Any other zone name: lengths of time are right whatever its offset. */
    return word.length >= 3 && word.length <= 4 && jk_lower(word.start[word.length - 1]) == 't';
}

/* The time in 20240405T061719 or 20240405_061719.5 */
static bool apply_compact_time(struct jk_span *text, int packed, struct jk_stamp *stamp)
{
    int64_t fraction_ns = take_fraction(text);

    stamp->has_time = true;
    stamp->time_ns = packed / 10000 * JK_HOUR + packed / 100 % 100 * JK_MINUTE +
                     packed % 100 * JK_SECOND + JK_MAX(fraction_ns, 0);
    return packed / 100 % 100 < 60 && packed % 100 <= 60;
}

static bool take_number(struct jk_span *text, struct date_parts *parts, struct jk_stamp *stamp)
{
    int value;
    size_t width = take_digits(text, 8, &value);

    if (!stamp->has_time && width <= 4 && take_char(text, ":"))
        return take_clock(text, value, stamp);
    if (width == 8 && !parts->count) {
        *parts = (struct date_parts){ .numbers = { value / 10000, value / 100 % 100, value % 100 },
                                      .widths = { 4, 2, 2 },
                                      .count = 3 };
        return true;
    }
    if (width == 6 && parts->count == 3 && !stamp->has_time)
        return apply_compact_time(text, value, stamp);
    if (parts->count == 3 || width == 3 || width > 4)
        return false;
    if (!parts->count && text->length)
        parts->separator = text->start[0];
    parts->widths[parts->count] = width;
    parts->numbers[parts->count++] = value;
    return true;
}

static int full_year(int year, size_t width)
{
    return width == 4 ? year : year + 2000;
}

static bool assemble_date(const struct date_parts *parts, struct jk_stamp *stamp)
{
    const int *numbers = parts->numbers;
    bool year_first = parts->widths[0] == 4;

    if (!parts->count && !parts->named_month)
        return stamp->has_time;
    if (parts->count != (parts->named_month ? 2U : 3U) || stamp->lacks_hour)
        return false;
    stamp->has_date = true;
    if (parts->named_month) {
        stamp->year = year_first ? numbers[0] : full_year(numbers[1], parts->widths[1]);
        stamp->month = parts->named_month;
        stamp->day = numbers[year_first];
    } else if (year_first) {
        stamp->year = numbers[0];
        stamp->month = numbers[1];
        stamp->day = numbers[2];
    } else {
        stamp->year = full_year(numbers[2], parts->widths[2]);
        stamp->day = numbers[0];
        stamp->month = numbers[1];
        stamp->needs_order = true;
        if (numbers[1] > 12)
            stamp->evident_order = JK_MONTH_FIRST;
        else if (numbers[0] > 12 || parts->separator == '.')
            stamp->evident_order = JK_DAY_FIRST;
    }
    return stamp->time_ns <= JK_DAY + JK_SECOND;
}

bool jk_stamp_parse(struct jk_span text, struct jk_stamp *stamp)
{
    static const char narrow_space[] = "\xe2\x80\xaf"; /* before AM and PM on newer systems */
    struct date_parts parts = { 0 };
    int64_t offset_ns = 0;

    *stamp = (struct jk_stamp){ 0 };
    while (text.length) {
        char c = text.start[0];
        bool date_is_open = parts.count && parts.count + (parts.named_month > 0) < 3;

        if (jk_is_digit(c)) {
            if (!take_number(&text, &parts, stamp))
                return false;
        } else if (jk_is_letter(c)) {
            if (!apply_word(take_word(&text), &parts, stamp, &offset_ns))
                return false;
        } else if (stamp->has_time && (c == '+' || (c == '-' && !date_is_open))) {
            text = jk_span_after(text, 1);
            stamp->has_zone = true;
            if (!take_offset(&text, c == '-' ? -1 : 1, &offset_ns))
                return false;
        } else if (jk_span_starts(text, narrow_space)) {
            text = jk_span_after(text, strlen(narrow_space));
        } else if (!take_char(&text, " ,-/._[]")) {
            return false;
        }
    }
    if (!assemble_date(&parts, stamp))
        return false;
    stamp->time_ns -= offset_ns;
    return true;
}

static int days_in_month(int year, int month)
{
    static const int days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

    return days[month - 1] + (month == 2 && leap);
}

static int days_since_1970(int year, int month, int day)
{
    int before = year - 1;
    int days = before * 365 + before / 4 - before / 100 + before / 400 - 719162;

    for (int earlier = 1; earlier < month; earlier++)
        days += days_in_month(year, earlier);
    return days + day - 1;
}

bool jk_date_midnight(int year, int month, int day, int64_t *time_ns)
{
    if (year < 1900 || year > 2110 || month < 1 || month > 12 || day < 1 ||
        day > days_in_month(year, month))
        return false;
    *time_ns = days_since_1970(year, month, day) * JK_DAY;
    return true;
}

bool jk_stamp_time(const struct jk_stamp *stamp, enum jk_date_order order, int64_t *time_ns)
{
    bool swapped = stamp->needs_order && order == JK_MONTH_FIRST;
    int64_t midnight_ns = 0;

    if (stamp->has_date && !jk_date_midnight(stamp->year, swapped ? stamp->day : stamp->month,
                                             swapped ? stamp->month : stamp->day, &midnight_ns))
        return false;
    *time_ns = midnight_ns + stamp->time_ns;
    return true;
}

struct jk_civil jk_civil_of(int64_t time_ns)
{
    int days = (int)(time_ns / JK_DAY - (time_ns % JK_DAY < 0));
    struct jk_civil civil = { .year = 1971 + days / 365,
                              .month = 12,
                              .weekday = (days % 7 + 11) % 7,
                              .time_ns = time_ns - days * JK_DAY };

    while (days_since_1970(civil.year, 1, 1) > days)
        civil.year--;
    while (days_since_1970(civil.year, civil.month, 1) > days)
        civil.month--;
    civil.day = days - days_since_1970(civil.year, civil.month, 1) + 1;
    return civil;
}

void jk_text_add_iso(struct jk_text *text, int64_t time_ns)
{
    struct jk_civil civil = jk_civil_of(time_ns);
    int ms = (int)(civil.time_ns / JK_MILLISECOND);

    jk_text_printf(text, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", civil.year, civil.month, civil.day,
                   ms / 3600000, ms / 60000 % 60, ms / 1000 % 60, ms % 1000);
}
