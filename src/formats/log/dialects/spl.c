/* The spl.txt of MLPerf Inference, from SPEC's PTDaemon: "Time,07-17-2024
 * 09:44:23.305,Watts,2406.5, Volts,...". The first "Watts" is the total, and any others are its
 * channels. */
#include "formats/log/dialect.h"

static bool take_time(struct jk_span *line, struct jk_span *time)
{
    struct jk_span word;
    struct jk_stamp stamp;

    return jk_span_next(line, ',', &word) && jk_span_is(jk_span_trim(word), "time") &&
           jk_span_next(line, ',', time) && jk_stamp_parse(jk_span_trim(*time), &stamp) &&
           jk_span_next(line, ',', &word) && jk_span_is(jk_span_trim(word), "watts");
}

static bool recognises(struct jk_span start)
{
    struct jk_span line, time;

    while (jk_span_next(&start, '\n', &line))
        if (take_time(&line, &time))
            return true;
    return false;
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    struct jk_translated_row row = { .metric = jk_span_of("Watts") };

    (void)err;
    if (!jk_span_starts(jk_span_trim(line), "time,"))
        return 0;
    if (take_time(&line, &row.time) && jk_span_next(&line, ',', &row.value) && line.length)
        jk_translation_add(translation, row);
    else
        jk_translation_add_cut(translation);
    return 0;
}

const struct jk_dialect jk_dialect_spl = {
    .name = "spec-ptd-spl",
    .recognises = recognises,
    .translate_line = translate,
    .boundary = "node",
    .date_order = JK_MONTH_FIRST,
};
