/* tegrastats on a Jetson: "10-01-2025 20:05:55 RAM 2274/6834MB ... VDD_IN 5542mW/5542mW ...". Each
 * rail has its present and its mean milliwatts. Older releases print no time and no unit. */
#include "formats/log/dialect.h"

/* These feed the whole module. One without them, such as an AGX, has its rails added up. */
static const char input_rails[] = "VDD_IN POM_5V_IN VIN";
/* The first is fed by VIN_SYS_5V0, and the second is not connected. */
static const char ignored_rails[] = "VDDQ_VDD2_1V8AO NC";

static bool recognises(struct jk_span start)
{
    return jk_span_find(start, "MB (lfb ");
}

/* Sets `milliwatts` for "5542mW/5542mW" and "5542/5542", but not for "2274/6834MB". */
static bool is_reading(struct jk_span token, struct jk_span *milliwatts)
{
    if (!jk_span_next(&token, '/', milliwatts) || !milliwatts->length || !token.length)
        return false;

    char last = token.start[token.length - 1];

    return jk_is_digit(milliwatts->start[0]) && (jk_is_digit(last) || jk_lower(last) == 'w');
}

static bool next_rail(struct jk_span *rest, struct jk_translated_row *row)
{
    struct jk_span token;

    for (row->device.length = 0; jk_next_token(rest, &token); row->device = token)
        if (row->device.length && is_reading(token, &row->value))
            return true;
    return false;
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    const char *memory = jk_span_find(line, "RAM ");
    struct jk_translated_row row = { .metric = jk_span_of("power [mW]") };
    size_t before = translation->rows.length;

    (void)err;
    if (!memory)
        return 0;
    row.time = jk_span_trim(jk_span_between(line.start, memory));
    for (struct jk_span rest = line; !translation->device[0] && next_rail(&rest, &row);)
        if (jk_span_among(row.device, input_rails))
            jk_span_copy(translation->device, sizeof(translation->device), row.device);
    while (next_rail(&line, &row))
        if (translation->device[0] ? jk_span_is(row.device, translation->device)
                                   : !jk_span_among(row.device, ignored_rails))
            jk_translation_add(translation, row);
    if (translation->rows.length == before)
        jk_translation_add_cut(translation);
    else if (!translation->device[0])
        jk_note(translation->warnings, "no rail measures the module's input, so its rails were "
                                       "added up; what they do not feed is left out");
    return 0;
}

const struct jk_dialect jk_dialect_tegrastats = {
    .name = "tegrastats",
    .recognises = recognises,
    .translate_line = translate,
    .boundary = "module",
    .date_order = JK_MONTH_FIRST,
    .series_are_devices = true,
    .interval_hint = "tegrastats' --interval, which is 1000ms by default",
};
