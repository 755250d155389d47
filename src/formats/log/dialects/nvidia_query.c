/* nvidia-smi -q -d POWER -l: "Timestamp : ...", then for each "GPU <bus id>" sections such as
 * "GPU Power Readings" with lines such as "Power Draw : 58.67 W". */
#include "formats/log/dialect.h"

static bool recognises(struct jk_span start)
{
    return jk_span_find(start, "==NVSMI LOG==");
}

static void add_draw(struct jk_translation *translation, struct jk_span key, struct jk_span value)
{
    struct jk_span section = jk_span_of(translation->section);
    bool of_module = jk_span_is(section, "Module Power Readings");
    char metric[128];

    /* Every GPU has the module's section, which says N/A unless it is in one. */
    if (of_module
            ? !value.length || !jk_is_digit(value.start[0])
            : !jk_span_is(section, "Power Readings") && !jk_span_is(section, "GPU Power Readings"))
        return;
    if (!value.length || (jk_is_digit(value.start[0]) && !jk_span_find(value, "W"))) {
        jk_translation_add_cut(translation);
        return;
    }
    JK_FORMAT(metric, "%s%.*s", of_module ? "Module " : "", JK_SPAN_ARG(key));
    jk_translation_add(translation,
                       (struct jk_translated_row){ .time = jk_span_of(translation->time),
                                                   .device = jk_span_of(translation->device),
                                                   .metric = jk_span_of(metric),
                                                   .value = value });
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    static const char gpu[] = "GPU ";
    struct jk_span value = line = jk_span_trim(line), key;

    (void)err;
    if (!jk_span_next(&value, ':', &key))
        return 0;
    key = jk_span_trim(key);
    if (key.length == line.length) {
        jk_span_copy(translation->section, sizeof(translation->section), line);
    } else if (jk_span_is(key, "Timestamp")) {
        jk_translation_note_time(translation, value);
        jk_translation_start_report(translation);
    } else if (jk_span_starts(key, gpu) && jk_is_digit(key.start[strlen(gpu)])) {
        jk_span_copy(translation->device, sizeof(translation->device),
                     jk_span_after(line, strlen(gpu)));
    } else if (jk_span_find(key, "Power Draw")) {
        add_draw(translation, key, jk_span_trim(value));
    }
    return 0;
}

const struct jk_dialect jk_dialect_nvidia_query = {
    .name = "nvidia-smi-query",
    .recognises = recognises,
    .translate_line = translate,
    .boundary = "gpu",
    .interval_hint = "nvidia-smi's -l",
};
