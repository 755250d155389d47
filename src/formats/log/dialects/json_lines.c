/* A flat JSON object on each line, with a time and one reading of power. */
#include "formats/json_scanner.h"
#include "formats/log/dialect.h"
#include "formats/log/label.h"

static const char time_keys[] = "timestamp time ts datetime";

static bool is_reading(const char *key)
{
    return jk_label_parse(jk_span_of(key)).quantity == JK_POWER;
}

/* Any other key might tell devices apart, give a unit, or overlap. Returns 1 for a whole object of
 * known keys, 0 for another object, and -1 for what is none. */
static int find_time(struct jk_span line, char *time, size_t size, struct jk_error *err)
{
    struct jk_json_scanner scanner;
    struct jk_json_member member;
    size_t times = 0, readings = 0, others = 0;
    int more;

    jk_json_scanner_start(&scanner, line);
    while ((more = jk_json_scanner_member(&scanner, &member, err)) > 0) {
        bool is_time = jk_span_among(jk_span_of(member.key), time_keys);

        if (is_time)
            jk_span_copy(time, size, member.value);
        times += is_time;
        readings += is_reading(member.key);
        others += !is_time && !is_reading(member.key);
    }
    if (more < 0)
        return -1;
    return times == 1 && readings == 1 && !others && !jk_span_find(jk_span_after(line, 1), "{");
}

static bool recognises(struct jk_span start)
{
    struct jk_error ignored = { 0 };
    struct jk_span line;
    char time[64];

    return jk_span_starts(start, "{") && jk_span_next(&start, '\n', &line) &&
           find_time(line, time, sizeof(time), &ignored) > 0;
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    struct jk_json_scanner scanner;
    struct jk_json_member member;

    line = jk_span_trim(line);
    if (!line.length)
        return 0;

    int known = find_time(line, translation->time, sizeof(translation->time), err);

    if (!known)
        return jk_fail(
            err, JK_BAD_INPUT,
            "this object holds other than a time and one reading; convert the log to CSV");
    if (known < 0) {
        jk_translation_add_cut(translation);
        return 0;
    }
    jk_json_scanner_start(&scanner, line);
    while (jk_json_scanner_member(&scanner, &member, err) > 0)
        if (is_reading(member.key))
            jk_translation_add(translation,
                               (struct jk_translated_row){ .time = jk_span_of(translation->time),
                                                           .metric = jk_span_of(member.key),
                                                           .value = member.value });
    return 0;
}

const struct jk_dialect jk_dialect_json_lines = {
    .name = "json-lines",
    .recognises = recognises,
    .translate_line = translate,
};
