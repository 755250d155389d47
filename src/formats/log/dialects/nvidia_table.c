/* Plain nvidia-smi in a loop: a date, a banner, and for each GPU a line with its index and then one
 * such as "|  0%   24C    P0    22W /  300W |". */
#include "base/number.h"
#include "formats/log/dialect.h"

static const char banner[] = "| NVIDIA-SMI ";

static bool recognises(struct jk_span start)
{
    return jk_span_find(start, banner);
}

/* The draw is the last word before the " /" that leads to the limit. */
static void add_draw(struct jk_translation *translation, struct jk_span cell)
{
    const char *slash = jk_span_find(cell, " /");
    struct jk_translated_row row = { .time = jk_span_of(translation->time),
                                     .device = jk_span_of(translation->device),
                                     .metric = jk_span_of("Pwr:Usage [W]") };
    struct jk_span token;

    cell = jk_span_between(cell.start, slash ? slash : cell.start);
    while (jk_next_token(&cell, &token))
        row.value = token;
    if (row.value.length)
        jk_translation_add(translation, row);
    else
        jk_translation_add_cut(translation);
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    struct jk_span rest = line, margin, first, second, token;
    unsigned index;

    (void)err;
    if (jk_span_find(line, banner)) {
        jk_translation_start_report(translation);
    } else if (!jk_span_next(&rest, '|', &margin) || !jk_span_next(&rest, '|', &first)) {
        jk_translation_note_time(translation, line);
    } else if (translation->device[0]) {
        add_draw(translation, first);
        translation->device[0] = '\0';
    } else if (jk_next_token(&first, &token) && jk_parse_index(token, &index) &&
               jk_span_next(&rest, '|', &second) && jk_span_find(second, ":")) {
        /* The bus id tells a GPU's line from a process's or a MIG slice's. */
        JK_FORMAT(translation->device, "%u", index);
    }
    return 0;
}

const struct jk_dialect jk_dialect_nvidia_table = {
    .name = "nvidia-smi-table",
    .recognises = recognises,
    .translate_line = translate,
    .boundary = "gpu",
    .interval_hint = "nvidia-smi's -l, or the loop's sleep",
};
