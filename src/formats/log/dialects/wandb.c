/* Weights & Biases' system metrics: a JSON object on each line, with keys such as
 * "system.gpu.0.powerWatts", and "/l:NAME" after them when several nodes share a run. */
#include "formats/json_scanner.h"
#include "formats/log/dialect.h"

static bool recognises(struct jk_span start)
{
    return jk_span_find(start, "\"_timestamp\":") || jk_span_find(start, ".powerWatts\":");
}

/* Returns whether the line is a whole object. */
static bool find_time(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    struct jk_json_scanner scanner;
    struct jk_json_member member;
    int more;

    translation->time[0] = '\0';
    jk_json_scanner_start(&scanner, line);
    while ((more = jk_json_scanner_member(&scanner, &member, err)) > 0)
        if (!strcmp(member.key, "_timestamp"))
            jk_span_copy(translation->time, sizeof(translation->time), member.value);
    return more == 0;
}

static void add_member(struct jk_translation *translation, const struct jk_json_member *member)
{
    const char *name = member->key, *node = strstr(name, "/l:");

    /* "gpu.process.0" repeats "gpu.0" while the run's process uses that GPU. */
    if (!strstr(name, ".powerWatts") || strstr(name, ".process."))
        return;
    if (jk_starts_with(name, "system.") || jk_starts_with(name, "system/"))
        name += strlen("system.");
    jk_translation_add(translation, (struct jk_translated_row){
                                        .time = jk_span_of(translation->time),
                                        .host = jk_span_of(node ? node + strlen("/l:") : ""),
                                        .metric = node && node > name ? jk_span_between(name, node)
                                                                      : jk_span_of(name),
                                        .value = member->value });
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    struct jk_json_scanner scanner;
    struct jk_json_member member;

    if (!jk_span_starts(jk_span_trim(line), "{"))
        return 0;
    if (!find_time(translation, line, err)) {
        jk_translation_add_cut(translation);
        return 0;
    }
    jk_json_scanner_start(&scanner, line);
    while (jk_json_scanner_member(&scanner, &member, err) > 0)
        add_member(translation, &member);
    return 0;
}

const struct jk_dialect jk_dialect_wandb = {
    .name = "wandb-jsonl",
    .recognises = recognises,
    .translate_line = translate,
};
