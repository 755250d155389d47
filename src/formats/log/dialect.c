#include "formats/log/dialect.h"

#include "base/memory.h"
#include "formats/log/label.h"

const struct jk_dialect jk_dialect_table = { .name = "table" };
const struct jk_dialect jk_dialect_dmon_csv = { .name = "nvidia-smi-dmon-csv", .boundary = "gpu" };
const struct jk_dialect jk_dialect_runs = { .name = "run-table" };

static const struct jk_dialect dialects[] = {
    { .name = "nvidia-smi-csv",
      .columns = "power_draw*",
      .boundary = "gpu",
      .energy_unit = "mJ",
      .interval_hint = "nvidia-smi's -l or -lms" },
    { .name = "nvidia-smi-dmon",
      .columns = "gpu pwr",
      .boundary = "gpu",
      .interval_hint = "dmon's -d, which is 1s by default" },
    { .name = "dcgmi-dmon",
      .columns = "entity",
      .boundary = "gpu",
      .energy_unit = "mJ",
      .interval_hint = "dcgmi's -d, which is 1000ms by default" },
    { .name = "amd-smi", .columns = "gpu socket_power*", .boundary = "gpu", .energy_unit = "J" },
    { .name = "amd-smi", .columns = "gpu power_usage* gfx*", .boundary = "gpu" },
    { .name = "wattameter", .columns = "timestamp reading_time_ns" },
};

static bool has_column(const struct jk_span *columns, size_t count, struct jk_span wanted)
{
    bool open_ended = wanted.start[wanted.length - 1] == '*';

    wanted.length -= open_ended;
    for (size_t i = 0; i < count; i++) {
        struct jk_plain_name plain = jk_plain_name(columns[i]);

        if (!strncmp(plain.text, wanted.start, wanted.length) &&
            (open_ended || !plain.text[wanted.length]))
            return true;
    }
    return false;
}

const struct jk_dialect *jk_dialect_of_table(const struct jk_span *columns, size_t count)
{
    for (size_t i = 0; i < JK_COUNT(dialects); i++) {
        struct jk_span rest = jk_span_of(dialects[i].columns ? dialects[i].columns : ""), wanted;
        bool matches = rest.length;

        while (matches && jk_span_next(&rest, ' ', &wanted))
            matches = has_column(columns, count, wanted);
        if (matches)
            return &dialects[i];
    }
    return NULL;
}

const struct jk_dialect *jk_dialect_of_text(struct jk_span start)
{
    for (size_t i = 0; i < JK_COUNT(dialects); i++)
        if (dialects[i].signature && jk_span_find(start, dialects[i].signature))
            return &dialects[i];
    return NULL;
}

static void add_cell(struct jk_text *rows, struct jk_span cell, char ending)
{
    size_t start = rows->length;

    jk_text_add_span(rows, cell);
    for (size_t i = start; i < rows->length; i++)
        if (rows->data[i] == '\t' || rows->data[i] == '\n' || rows->data[i] == '"')
            rows->data[i] = ' ';
    jk_text_add_char(rows, ending);
}

void jk_translation_add(struct jk_translation *translation, struct jk_translated_row row)
{
    add_cell(&translation->rows, row.time, '\t');
    add_cell(&translation->rows, row.host, '\t');
    add_cell(&translation->rows, row.device, '\t');
    add_cell(&translation->rows, row.metric, '\t');
    add_cell(&translation->rows, row.value, '\n');
}
