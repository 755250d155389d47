#include "formats/log/headerless.h"

#include <math.h>

#include "base/memory.h"
#include "formats/log/value.h"

struct traits {
    size_t dates, clocks, numbers, fractions, with_power_unit, with_other_unit, rising;
    double lowest, highest;
};

static struct traits traits_of(const struct jk_survey *survey, int column)
{
    struct traits traits = { .lowest = INFINITY, .highest = -INFINITY };
    double previous = -INFINITY;

    for (size_t row = 0; row < survey->preview.row_count; row++) {
        struct jk_span cell = jk_preview_cell(&survey->preview, row, column), suffix;
        double value = jk_survey_number(survey, row, column);
        struct jk_decimal number;
        struct jk_stamp stamp;
        int64_t time_ns;

        if (jk_stamp_parse(cell, &stamp) && jk_stamp_time(&stamp, stamp.evident_order, &time_ns)) {
            traits.dates += !stamp.has_time;
            traits.clocks += stamp.has_time;
        }
        if (isnan(value))
            continue;
        jk_value_scan(cell, survey->layout->decimal_mark, &number, &suffix);
        traits.numbers++;
        traits.fractions += number.exponent < 0;
        traits.with_power_unit += jk_unit_named(suffix).quantity == JK_POWER;
        traits.with_other_unit += suffix.length && !jk_unit_named(suffix).quantity;
        traits.rising += value >= previous;
        traits.lowest = fmin(traits.lowest, value);
        traits.highest = fmax(traits.highest, value);
        previous = value;
    }
    return traits;
}

static bool most(const struct jk_survey *survey, size_t count)
{
    return count * 10 >= survey->preview.row_count * 8;
}

static bool is_small_index(const struct jk_survey *survey, const struct traits *traits)
{
    return most(survey, traits->numbers) && !traits->fractions && !traits->with_other_unit &&
           !traits->with_power_unit && traits->lowest >= 0 && traits->highest < 16;
}

/* How many columns the time takes at the start of a row. */
static size_t name_time(const struct jk_survey *survey, const struct traits *traits, size_t count,
                        const char **names)
{
    bool epoch = most(survey, traits[0].numbers) && traits[0].lowest > 5e8;
    bool elapsed = most(survey, traits[0].rising) && traits[0].highest > traits[0].lowest &&
                   !traits[0].with_power_unit && !is_small_index(survey, &traits[0]);

    if (count > 2 && most(survey, traits[0].dates) && most(survey, traits[1].clocks)) {
        names[0] = "date";
        names[1] = "time";
        return 2;
    }
    if (count > 1 && (most(survey, traits[0].clocks) || epoch || elapsed ||
                      (count == 2 && traits[0].rising == survey->preview.row_count &&
                       traits[0].highest > traits[0].lowest))) {
        names[0] = "time";
        return 1;
    }
    return 0;
}

/* nvidia-smi prints power with decimals and all else as integers; with units it says "W", but so
 * it does for limits, which never change. */
static size_t find_power(const struct jk_survey *survey, const struct traits *traits, size_t first,
                         size_t count)
{
    size_t with_unit = 0, with_decimals = 0, by_unit = count, by_decimals = count;

    for (size_t i = first; i < count; i++) {
        bool varies = traits[i].highest > traits[i].lowest;

        if (most(survey, traits[i].with_power_unit) && (varies || !with_unit) && !with_unit++)
            by_unit = i;
        if (most(survey, traits[i].fractions) && !traits[i].with_other_unit &&
            (varies || !with_decimals) && !with_decimals++)
            by_decimals = i;
    }
    if (with_unit)
        return with_unit == 1 ? by_unit : count;
    if (first + 1 == count)
        return first;
    return with_decimals == 1 ? by_decimals : count;
}

static int choose_names(struct jk_survey *survey, const struct traits *traits, size_t count,
                        const char **names, struct jk_error *err)
{
    struct jk_layout *layout = survey->layout;
    size_t next = name_time(survey, traits, count, names);
    bool indexed = next + 1 < count && is_small_index(survey, &traits[next]);

    if (indexed)
        names[next++] = "index";
    /* dmon -o DT writes the date, the time and the GPU, and power is the first of its columns. */
    if (next == 3 && count >= 6 && most(survey, traits[0].numbers)) {
        layout->header.dialect = &jk_dialect_dmon_csv;
        names[next] = "pwr [W]";
        return 0;
    }
    if (layout->options->power_column_count)
        return 0;

    size_t power = find_power(survey, traits, next, count);

    if (power == count)
        return jk_rows_fail(survey->rows, survey->preview.rows[0].line, err,
                            "there is no header to say which of the %zu columns is power; give its "
                            "number with --power-column",
                            count);
    names[power] = "power";
    jk_note(
        layout->warnings,
        "there is no header, so column %zu was taken for power; if it is not, use --power-column",
        power + 1);
    return 0;
}

int jk_name_columns(struct jk_survey *survey, struct jk_error *err)
{
    size_t count = survey->layout->header.count;
    struct traits *traits = jk_alloc(count * sizeof(*traits), err);
    const char **names = jk_alloc(count * sizeof(*names), err);
    struct jk_text joined = { 0 };
    int result = traits && names ? 0 : -1;

    for (size_t i = 0; result == 0 && i < count; i++)
        traits[i] = traits_of(survey, (int)i);
    if (result == 0)
        result = choose_names(survey, traits, count, names, err);
    for (size_t i = 0; result == 0 && i < count; i++) {
        jk_text_add(&joined, i ? "\t" : "");
        jk_text_add_span(&joined,
                         names[i] ? jk_span_of(names[i]) : survey->layout->header.names[i]);
    }
    if (result == 0)
        result = jk_header_rename(&survey->layout->header, jk_text_span(&joined), err);
    jk_text_free(&joined);
    free(traits);
    free(names);
    return result;
}
