/* What each column of a table means. It is worked out once, from the header and the first rows. */
#pragma once

#include "base/names.h"
#include "formats/log/label.h"
#include "formats/log/preview.h"

enum jk_time_kind {
    JK_TIME_BY_INTERVAL,
    JK_TIME_AS_NUMBER,
    JK_TIME_AS_STAMP,
    JK_TIME_BY_DURATION, /* each row is a run; they are laid end to end */
};

struct jk_timing {
    enum jk_time_kind kind;
    int column;
    int date_column; /* when the date has a column of its own; else -1 */
    bool ends_run;   /* the column holds each run's end, not its length */
    int64_t unit_ns; /* of a number, or the interval */
    enum jk_date_order order;
    bool dated;      /* the times are since 1970 */
    bool local;      /* a clock without a zone, which daylight saving can move */
    int64_t wrap_ns; /* a time of day starts again after this; else 0 */
};

/* A column, or in a table of metrics and values, a metric. */
struct jk_channel {
    int column; /* -1 when there is none */
    char name[128];
    struct jk_unit unit;
    const char *cell_unit; /* that its first cell gives, which --unit overrides; else "" */
    bool unit_assumed;
    bool unit_in_row; /* the column of units speaks of this one */
    int rank;
    size_t readings; /* in the first rows */
    double typical;  /* their median, in watts or joules */
};

/* One thing that each row may measure, with its two witnesses. */
struct jk_measure {
    struct jk_label label;
    struct jk_channel power, energy;
    bool energy_per_row; /* not a running counter */
    char aside[96];
};

enum { JK_KEY_HOST, JK_KEY_DEVICE, JK_KEY_UUID, JK_KEY_COUNT };

/* Starts zeroed. */
struct jk_layout {
    const struct jk_read_options *options;
    struct jk_header header;
    size_t column_count; /* the usual number of fields */
    char decimal_mark;
    struct jk_timing timing;
    int64_t typical_step_ns;

    /* Columns are -1 when absent. The keys together name a row's device. */
    int keys[JK_KEY_COUNT];
    int model_column, phase_column, run_column, start_column;
    int metric_column, value_column, unit_column;
    int statistic_column;      /* only its rows of means are read */
    unsigned devices_in_turn;  /* 1 when rows do not take turns */
    enum jk_boundary boundary; /* of measures whose names do not say */
    bool one_device_each;      /* a reading is of a single chip, never a sum */

    struct jk_measure *measures;
    size_t measure_count, measure_capacity;
    json_t *warnings;
};

/* Leaves `rows` at the first row. */
int jk_layout_find(struct jk_layout *layout, struct jk_rows *rows,
                   const struct jk_read_options *options, struct jk_error *err);
void jk_layout_free(struct jk_layout *layout);

/* What its stages work on, while the first rows are in memory. */
struct jk_survey {
    struct jk_layout *layout;
    struct jk_rows *rows;
    struct jk_preview preview;
    int64_t *times_ns; /* of each previewed row, once the timing is known; JK_EARLIEST for none */
};

/* A cell as a plain number, ignoring its unit; NaN when it is none. */
double jk_survey_number(const struct jk_survey *survey, size_t row, int column);
/* The column that an option names. */
int jk_survey_column(const struct jk_survey *survey, const char *option, const char *wanted,
                     struct jk_error *err);
