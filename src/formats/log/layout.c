#include "formats/log/layout.h"

#include <math.h>

#include "base/memory.h"
#include "formats/log/energy.h"
#include "formats/log/headerless.h"
#include "formats/log/hidden_key.h"
#include "formats/log/keys.h"
#include "formats/log/measures.h"
#include "formats/log/overlap.h"
#include "formats/log/statistic.h"
#include "formats/log/timing.h"
#include "formats/log/value.h"

double jk_survey_number(const struct jk_survey *survey, size_t row, int column)
{
    struct jk_span cell = jk_preview_cell(&survey->preview, row, column), suffix;
    struct jk_decimal number;

    if (jk_value_scan(cell, jk_mark_of_time(cell, survey->layout->decimal_mark), &number,
                      &suffix) != JK_VALUE_NUMBER ||
        (suffix.length && !jk_is_number(cell)))
        return NAN;
    return jk_decimal_value(number);
}

int jk_survey_column(const struct jk_survey *survey, const char *option, const char *wanted,
                     struct jk_error *err)
{
    const struct jk_header *header = &survey->layout->header;
    int column = jk_header_column(header, wanted);
    char message[256];

    if (column >= 0)
        return column;
    JK_FORMAT(message,
              "--%s: there is no column '%.100s'; give its name, or its number from 1 to %zu",
              option, wanted, header->count);
    return jk_header_fail(header, survey->rows, message, err);
}

/* Returns whether a cell left no doubt. */
static bool find_decimal_mark(struct jk_survey *survey)
{
    enum { ENOUGH_VOTES = 200 };
    const struct jk_preview *preview = &survey->preview;
    struct jk_layout *layout = survey->layout;
    size_t points = 0, commas = 0;

    layout->decimal_mark = layout->options->decimal_mark;
    if (layout->decimal_mark)
        return true;
    for (size_t row = 0; row < preview->row_count && points + commas < ENOUGH_VOTES; row++) {
        for (int column = 0; column < (int)preview->column_count; column++) {
            char mark = jk_evident_mark(jk_preview_cell(preview, row, column));

            points += mark == '.';
            commas += mark == ',';
        }
    }
    layout->decimal_mark = commas > points ? ',' : '.';
    return points + commas > 0;
}

/* With no other number to go by, "1,234" could be either. So could "1.234" between semicolons,
 * which spreadsheets write where the comma is the decimal mark. */
static int check_decimal_mark(const struct jk_survey *survey, int column, struct jk_error *err)
{
    const struct jk_preview *preview = &survey->preview;

    for (size_t row = 0; row < preview->row_count; row++) {
        struct jk_span cell = jk_preview_cell(preview, row, column);

        if (jk_evident_mark(cell) == '?' &&
            (memchr(cell.start, ',', cell.length) || survey->rows->delimiter == ';'))
            return jk_rows_fail(survey->rows, preview->rows[row].line, err,
                                "'%.*s' may have a decimal mark or a separator of thousands; say "
                                "which with --decimal comma or --decimal point",
                                JK_SPAN_ARG(cell));
    }
    return 0;
}

static int check_decimal_marks(const struct jk_survey *survey, struct jk_error *err)
{
    const struct jk_layout *layout = survey->layout;

    for (size_t i = 0; i < layout->measure_count; i++)
        if (check_decimal_mark(survey, layout->measures[i].power.column, err) < 0 ||
            check_decimal_mark(survey, layout->measures[i].energy.column, err) < 0)
            return -1;
    return check_decimal_mark(survey, layout->timing.column, err);
}

/* Without a column of values, "unit" may as well name a device. */
static int find_unit_column(const struct jk_survey *survey)
{
    int column = jk_header_among(&survey->layout->header,
                                 "unit units uom power_unit power_units energy_unit");

    for (size_t row = 0; column >= 0 && row < survey->preview.row_count; row++)
        if (survey->layout->value_column >= 0 ||
            jk_unit_named(jk_preview_cell(&survey->preview, row, column)).quantity)
            return column;
    return -1;
}

static void find_plain_columns(const struct jk_survey *survey)
{
    struct jk_layout *layout = survey->layout;
    const struct jk_header *header = &layout->header;
    const char *boundary = header->dialect->boundary;

    layout->boundary = jk_boundary_named(jk_span_of(boundary ? boundary : ""));
    layout->one_device_each = layout->boundary == JK_GPU;
    layout->model_column =
        jk_header_among(header, "name gpu_name gpu_model device_name product_name");
    layout->phase_column = jk_header_among(header, "phase stage phase_name workload_type");
    layout->start_column =
        header->dialect->start_column ? jk_header_among(header, header->dialect->start_column) : -1;
    layout->run_column = jk_header_among(header, "run_id");
    layout->value_column = jk_header_among(header, "value metric_value reading");
    layout->unit_column = find_unit_column(survey);
    layout->metric_column =
        layout->value_column < 0
            ? -1
            : jk_header_among(header, "metric metric_name metric_id field field_name key variable "
                                      "measurement quantity");
}

/* A header that is wider than its rows cannot say which column they lack. */
static void check_width(struct jk_layout *layout)
{
    size_t named = layout->header.count;

    while (named > layout->column_count && !layout->header.names[named - 1].length)
        named--;
    if (named > layout->column_count)
        jk_note(layout->warnings,
                "the header names %zu columns but the rows have %zu; the last were taken to be the "
                "missing ones",
                named, layout->column_count);
    if (layout->header.rows_above > 2)
        jk_note(layout->warnings, "%llu lines above the header on line %llu were not read",
                (unsigned long long)layout->header.rows_above,
                (unsigned long long)layout->header.line);
}

static int survey_table(struct jk_survey *survey, struct jk_error *err)
{
    struct jk_layout *layout = survey->layout;

    if (jk_header_find(&layout->header, survey->rows, err) < 0 ||
        jk_preview_read(&survey->preview, &layout->header, survey->rows, err) < 0)
        return -1;
    if (!survey->preview.row_count)
        return jk_rows_fail(
            survey->rows, 0, err, "read as %s, it has no %s", layout->header.dialect->name,
            survey->rows->translator ? "power readings; check what was logged or queried"
                                     : "rows under its header; check that the logger ran");
    layout->column_count = survey->preview.column_count;
    check_width(layout);

    bool mark_is_sure = find_decimal_mark(survey);

    if (!layout->header.named && jk_name_columns(survey, err) < 0)
        return -1;
    find_plain_columns(survey);
    if (jk_find_statistic(survey, err) < 0 || jk_find_timing(survey, err) < 0 ||
        jk_find_keys(survey, err) < 0 || jk_find_measures(survey, err) < 0 ||
        (!mark_is_sure && check_decimal_marks(survey, err) < 0) ||
        jk_check_interval(survey, err) < 0 || jk_find_turns(survey, err) < 0 ||
        jk_find_hidden_key(survey, err) < 0 || jk_check_times_advance(survey, err) < 0 ||
        jk_find_energy_form(survey, err) < 0 || jk_set_overlaps_aside(survey, err) < 0)
        return -1;
    return jk_rows_rewind(survey->rows, layout->header.lines_before, err);
}

int jk_layout_find(struct jk_layout *layout, struct jk_rows *rows,
                   const struct jk_read_options *options, struct jk_error *err)
{
    struct jk_survey survey = { .layout = layout, .rows = rows };

    layout->options = options;
    rows->translation.warnings = layout->warnings = json_array();

    int result = survey_table(&survey, err);

    jk_preview_free(&survey.preview);
    free(survey.times_ns);
    return result;
}

void jk_layout_free(struct jk_layout *layout)
{
    jk_header_free(&layout->header);
    json_decref(layout->warnings);
    free(layout->measures);
    *layout = (struct jk_layout){ 0 };
}
