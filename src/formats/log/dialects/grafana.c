/* Grafana's CSV of a Prometheus panel whose series have no legend, so that each column is named
 * `metric{label="value", ...}`. With legends it is an ordinary table. */
#include "base/memory.h"
#include "formats/log/dialects/labels.h"
#include "formats/log/rows.h"

static const char columns_key[] = "columns";

/* The delimiter that follows "Time" in the header; 0 for any other line. */
static char delimiter_of_header(struct jk_span line)
{
    size_t length = jk_span_starts(line, "\"Time\"") ? 6 : jk_span_starts(line, "Time") ? 4 : 0;

    if (!length || length == line.length || !memchr(",;\t", line.start[length], 3) ||
        !jk_span_find(line, "{") || !jk_span_find(line, "=\""))
        return 0;
    return line.start[length];
}

static bool recognises(struct jk_span start)
{
    struct jk_span line;

    while (jk_span_next(&start, '\n', &line))
        if (delimiter_of_header(line))
            return true;
    return false;
}

/* Inside a quoted field, each quote around a value is doubled. */
static int parse_labels(struct jk_span name, json_t *labels, struct jk_error *err)
{
    struct jk_span metric = name, key, value;
    char plain_key[128];

    jk_span_next(&name, '{', &metric);
    if (jk_labels_add(labels, name.length ? "__name__" : "legend", metric, err) < 0)
        return -1;
    while (jk_span_next(&name, '=', &key) && jk_span_starts(name, "\"")) {
        size_t quotes = jk_span_starts(name, "\"\"") ? 2 : 1;

        while (key.length && memchr("\", ", key.start[0], 3))
            key = jk_span_after(key, 1);
        jk_span_copy(plain_key, sizeof(plain_key), key);
        name = jk_span_after(name, quotes);
        if (jk_span_next(&name, '"', &value) && jk_labels_add(labels, plain_key, value, err) < 0)
            return -1;
    }
    return 0;
}

static int read_header(struct jk_translation *translation, const struct jk_rows *cells,
                       struct jk_error *err)
{
    json_t *columns = json_array();
    int result = 0;

    for (size_t i = 1; result == 0 && i < cells->count; i++) {
        json_t *labels = json_object();
        json_t *description = parse_labels(cells->fields[i], labels, err) < 0
                                  ? NULL
                                  : jk_labels_describe(translation, labels, err);

        result = description ? json_array_append_new(columns, description) : -1;
        json_decref(labels);
    }
    json_object_set_new(translation->memory, columns_key, columns);
    return result;
}

static int read_row(struct jk_translation *translation, const struct jk_rows *cells,
                    struct jk_error *err)
{
    const json_t *columns = json_object_get(translation->memory, columns_key);
    size_t count = json_array_size(columns) + 1;

    if (cells->count > count)
        return jk_fail(err, JK_BAD_INPUT,
                       "%zu fields where the table has %zu; export it again, with \"Formatted "
                       "data\" off",
                       cells->count, count);
    if (cells->count < count)
        jk_translation_add_cut(translation);
    for (size_t i = 1; cells->count == count && i < count; i++)
        if (cells->fields[i].length)
            jk_labels_add_point(translation, json_array_get(columns, i - 1), cells->fields[0],
                                cells->fields[i]);
    return 0;
}

static int translate(struct jk_translation *translation, struct jk_span line, struct jk_error *err)
{
    char *delimiter = &translation->section[0], of_header = delimiter_of_header(line);

    if (of_header)
        *delimiter = of_header;
    if (!*delimiter || !jk_span_trim(line).length)
        return 0;

    struct jk_rows cells = { .delimiter = *delimiter };
    int result = jk_rows_split(&cells, line, err);

    if (result >= 0)
        result =
            of_header ? read_header(translation, &cells, err) : read_row(translation, &cells, err);
    free(cells.fields);
    return result;
}

const struct jk_dialect jk_dialect_grafana_labels = {
    .name = "grafana-csv",
    .recognises = recognises,
    .translate_line = translate,
    .repeats_series = true,
};
