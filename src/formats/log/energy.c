#include "formats/log/energy.h"

#include "formats/log/keys.h"

struct course {
    size_t rises, falls, slight_falls, standstills;
};

static struct course follow(const struct jk_survey *survey, const struct jk_channel *channel)
{
    int metric = survey->layout->metric_column;
    struct course course = { 0 };
    size_t before;

    for (size_t row = 1; row < survey->preview.row_count; row++) {
        if ((metric >= 0 && !jk_span_same(jk_preview_cell(&survey->preview, row, metric),
                                          jk_span_of(channel->name))) ||
            !jk_earlier_row(survey, row, 1, &before))
            continue;

        bool reversed = survey->times_ns[row] < survey->times_ns[before];
        double first = jk_survey_number(survey, reversed ? row : before, channel->column);
        double second = jk_survey_number(survey, reversed ? before : row, channel->column);

        course.rises += second > first;
        course.falls += second < first;
        course.slight_falls += second < first && second > first / 2;
        course.standstills += second == first && first > 0;
    }
    return course;
}

/* A counter falls only when it restarts, which is seldom and to near zero. */
static bool rises_and_falls(struct course course)
{
    return (course.falls >= 2 && course.falls * 2 > course.rises) ||
           (course.slight_falls >= 2 && course.slight_falls * 10 > course.rises);
}

static bool mentions(const struct jk_channel *channel, const char *words)
{
    struct jk_plain_name plain = jk_plain_name(jk_span_of(channel->name));
    struct jk_span rest = jk_span_of(plain.text), word;

    while (jk_span_next(&rest, '_', &word))
        if (jk_span_among(word, words))
            return true;
    return false;
}

static bool is_said_to_count(const struct jk_survey *survey, const struct jk_channel *channel)
{
    return survey->rows->translator || survey->layout->header.dialect->energy_unit ||
           mentions(channel,
                    "counter cumulative cum accumulated accumulator total totec lifetime uj");
}

/* With no power beside it, nothing checks the guess. Returns the form, or -1. */
static int guess_form(const struct jk_survey *survey, const struct jk_measure *measure,
                      bool *warned, struct jk_error *err)
{
    const struct jk_channel *energy = &measure->energy;
    struct course course = follow(survey, energy);
    bool alone = measure->power.column < 0;

    if (mentions(energy, "delta increment"))
        return JK_ENERGY_PER_ROW;
    if (rises_and_falls(course)) {
        if (alone)
            jk_note(survey->layout->warnings,
                    "'%s' rises and falls, so it was read as the energy of each row, not as a "
                    "counter; if it is one, give --energy counter",
                    energy->name);
        return JK_ENERGY_PER_ROW;
    }
    if (!alone || !energy->readings || is_said_to_count(survey, energy))
        return JK_ENERGY_COUNTER;
    if (course.standstills && !course.rises && !course.falls)
        return jk_rows_fail(survey->rows, survey->preview.rows[0].line, err,
                            "'%s' does not change, so it may be the energy of each row or a "
                            "counter at rest; say which with --energy per-row or --energy counter",
                            energy->name);
    if (!*warned)
        jk_note(survey->layout->warnings,
                "'%s' was read as a running counter; if it is the energy of each row, give "
                "--energy per-row",
                energy->name);
    *warned = true;
    return JK_ENERGY_COUNTER;
}

int jk_find_energy_form(struct jk_survey *survey, struct jk_error *err)
{
    struct jk_layout *layout = survey->layout;
    bool runs = layout->timing.kind == JK_TIME_BY_DURATION, warned = false;

    for (struct jk_measure *measure = layout->measures;
         measure < layout->measures + layout->measure_count; measure++) {
        int form = runs ? JK_ENERGY_PER_ROW : (int)layout->options->energy_form;

        if (measure->energy.column < 0)
            continue;
        if (!form && (form = guess_form(survey, measure, &warned, err)) < 0)
            return -1;
        if (form == JK_ENERGY_COUNTER)
            continue;
        if (measure->power.column >= 0 && !runs) {
            measure->energy.column = -1;
        } else {
            measure->power.column = -1;
            measure->energy_per_row = true;
        }
    }
    return 0;
}
