#include "cli/reading.h"

#include <math.h>

#include "base/units.h"
#include "formats/log/label.h"
#include "formats/open.h"

/* 1 or 2 for the first or the second spelling, 0 without a value, and -1 for any other. */
static int choice_of(const char *option, const char *value, const char *first, const char *second,
                     struct jk_error *err)
{
    if (!value)
        return 0;
    if (jk_span_is(jk_span_of(value), first) || jk_span_is(jk_span_of(value), second))
        return jk_span_is(jk_span_of(value), first) ? 1 : 2;
    return jk_fail(err, JK_BAD_INPUT, "--%s: give %s or %s, not '%s'", option, first, second,
                   value);
}

static int complete_options(struct reading *reading, struct jk_error *err)
{
    struct jk_read_options *options = &reading->options;
    int order = choice_of("date-order", reading->date_order, "dmy", "mdy", err);
    int mark = choice_of("decimal", reading->decimal, "comma", "point", err);
    double devices = reading->devices;

    if (order < 0 || mark < 0)
        return -1;
    if (reading->boundary && jk_boundaries_parse(reading->boundary, &options->boundaries, err) < 0)
        return jk_fail(err, JK_BAD_INPUT, "--boundary: %s", err->message);
    if (options->unit && !jk_unit_named(jk_span_of(options->unit)).quantity)
        return jk_fail(err, JK_BAD_INPUT,
                       "--unit: '%s' is none of W, mW, kW, MW, J, mJ, uJ, Wh and kWh",
                       options->unit);
    if (reading->time_unit &&
        !(options->time_unit_ns = jk_time_unit_ns(jk_span_of(reading->time_unit))))
        return jk_fail(err, JK_BAD_INPUT,
                       "--time-unit: '%s' is none of ns, us, ms, s, min, h and d",
                       reading->time_unit);
    if (options->interval_ns == JK_FOREVER)
        return jk_fail(err, JK_BAD_INPUT, "--interval: give the time between rows, such as 100ms");
    if (!isnan(devices) && (devices < 1 || devices > JK_MOST_DEVICES || devices != floor(devices)))
        return jk_fail(err, JK_BAD_INPUT, "--devices: give a whole number from 1 to %d",
                       JK_MOST_DEVICES);
    options->devices_in_turn = isnan(devices) ? 0 : (unsigned)devices;
    options->date_order = (enum jk_date_order)order;
    options->decimal_mark = "\0,."[mark];
    options->power_columns = reading->power_columns.items;
    options->power_column_count = reading->power_columns.count;
    return 0;
}

struct jk_trace *reading_open(struct reading *reading, char *const *paths, size_t count,
                              struct jk_pass_options *pass_options, struct jk_error *err)
{
    if (complete_options(reading, err) < 0)
        return NULL;
    if (!count) {
        jk_error_set(err, JK_BAD_INPUT,
                     "name a run record or a power log, or - for standard input");
        return NULL;
    }
    *pass_options = JK_WHOLE_TRACE;
    pass_options->max_gap_ns = reading->max_gap_ns;
    return jk_trace_open(paths, count, &reading->options, err);
}
