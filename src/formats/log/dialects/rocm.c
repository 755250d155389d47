/* rocm-smi's text in a loop, perhaps after a line from `date`. Power is in lines such as
 * "GPU[0] : Average Graphics Package Power (W): 35.0", or in the rows of the concise table. */
#include "base/number.h"
#include "formats/log/dialect.h"

static const char banner[] = "ROCm System Management Interface";
static const char concise[] = "Concise Info";

static bool recognises(struct jk_span start)
{
    return jk_span_find(start, banner) ||
           (jk_span_find(start, "GPU[") && jk_span_find(start, "Package Power (W):"));
}

static void add_reading(struct jk_translation *translation, struct jk_span gpu,
                        struct jk_span value)
{
    /* Every whole reading has a decimal point. */
    if (translation->unterminated && !jk_span_find(value, ".")) {
        jk_translation_add_cut(translation);
        return;
    }
    jk_translation_add(translation,
                       (struct jk_translated_row){ .time = jk_span_of(translation->time),
                                                   .device = gpu,
                                                   .metric = jk_span_of("power [W]"),
                                                   .value = value });
}

static void add_listed(struct jk_translation *translation, struct jk_span line)
{
    struct jk_span before, gpu, key;

    if (!jk_span_next(&line, '[', &before) || !jk_span_next(&line, ']', &gpu) ||
        !jk_span_next(&line, ':', &before) || !jk_span_next(&line, ':', &key) ||
        !jk_span_find(key, "Package Power") || jk_span_find(key, "Max"))
        return;
    /* A loop that keeps only the lines about power has no banners. */
    if (translation->next_time[0])
        jk_translation_start_report(translation);
    add_reading(translation, gpu, line);
}

/* The draw comes before the fan's percentage, and the cap after it. */
static void add_concise(struct jk_translation *translation, struct jk_span line)
{
    struct jk_span gpu, token;
    unsigned index;

    if (!jk_next_token(&line, &gpu) || !jk_parse_index(gpu, &index) || !line.length)
        return;
    while (jk_next_token(&line, &token) && token.start[token.length - 1] != '%' &&
           !jk_span_among(token, "auto manual high low")) {
        if (token.start[token.length - 1] == 'W') {
            add_reading(translation, gpu, token);
            return;
        }
    }
    add_reading(translation, gpu, jk_span_of("N/A"));
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    (void)err;
    line = jk_span_trim(line);
    if (jk_span_find(line, banner))
        jk_translation_start_report(translation);
    else if (jk_span_find(line, concise))
        JK_COPY(translation->section, concise);
    else if (jk_span_find(line, "End of ROCm"))
        translation->section[0] = '\0';
    else if (jk_span_starts(line, "GPU["))
        add_listed(translation, line);
    else if (translation->section[0])
        add_concise(translation, line);
    else
        jk_translation_note_time(translation, line);
    return 0;
}

const struct jk_dialect jk_dialect_rocm = {
    .name = "rocm-smi",
    .recognises = recognises,
    .translate_line = translate,
    .boundary = "gpu",
    .interval_hint = "the time that one turn of the loop takes",
};
