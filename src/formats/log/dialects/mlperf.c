/* MLPerf Training's power logs: an event for each reading of a node's meter. */
#include "formats/log/dialect.h"
#include "formats/mllog.h"

static bool recognises(struct jk_span start)
{
    return jk_span_find(start, JK_MLLOG_MARKER);
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    struct jk_mllog_event event;
    int parsed = jk_mllog_parse(line, &event, err);

    if (parsed < 0)
        jk_translation_add_cut(translation);
    if (parsed <= 0)
        return 0;
    if (!strcmp(event.key, "power_reading"))
        jk_translation_add(translation,
                           (struct jk_translated_row){ .time = jk_span_of(event.time_ms),
                                                       .metric = jk_span_of("power_reading [W]"),
                                                       .value = jk_span_of(event.value) });
    if (!strcmp(event.key, "conversion_eff"))
        jk_note(translation->warnings,
                "the log gives a conversion efficiency, which was not applied to its readings");
    return 0;
}

const struct jk_dialect jk_dialect_mlperf = {
    .name = "mlperf-mllog",
    .recognises = recognises,
    .translate_line = translate,
    .boundary = "node",
    .time_unit_ns = JK_MILLISECOND,
};
