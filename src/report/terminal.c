/* A view as plain text. */
#include "report/report.h"

#include <math.h>

#include "base/memory.h"
#include "base/units.h"

enum { MOST_ROWS = 40 };

static const char bold[] = "\033[1m", yellow[] = "\033[33m", plain[] = "\033[0m";

struct page {
    struct jk_text *out;
    struct jk_text cell;
    bool colour;
};

static size_t width_of(struct jk_span text)
{
    size_t width = 0;

    for (size_t i = 0; i < text.length; i++)
        width += (text.start[i] & 0xc0) != 0x80;
    return width;
}

static void add_spaces(struct jk_text *out, size_t count)
{
    jk_text_printf(out, "%*s", (int)count, "");
}

static void add_style(struct page *page, const char *style)
{
    if (page->colour)
        jk_text_add(page->out, style);
}

static void end_line(struct jk_text *out)
{
    while (out->length && out->data[out->length - 1] == ' ')
        out->length--;
    jk_text_add_char(out, '\n');
}

static struct jk_span cell_text(struct page *page, const struct jk_field *field,
                                const json_t *value)
{
    jk_text_clear(&page->cell);
    jk_text_add_cell(&page->cell, field, value);
    return jk_text_span(&page->cell);
}

static void add_answer(struct page *page, const json_t *answer)
{
    add_style(page, bold);
    jk_text_add_span(page->out, cell_text(page, &(struct jk_field){ .key = "" }, answer));
    add_style(page, plain);
    end_line(page->out);
}

static void add_title(struct page *page, const char *title)
{
    jk_text_add_char(page->out, '\n');
    if (!title)
        return;
    add_style(page, bold);
    jk_text_add(page->out, title);
    add_style(page, plain);
    end_line(page->out);
}

static void add_facts(struct page *page, const struct jk_part *part, const json_t *object)
{
    size_t label_width = 0;

    for (const struct jk_field *field = part->fields; field->key; field++)
        if (cell_text(page, field, json_object_get(object, field->key)).length)
            label_width = JK_MAX(label_width, strlen(field->label));
    if (label_width)
        add_title(page, part->title);
    for (const struct jk_field *field = part->fields; field->key; field++) {
        if (!cell_text(page, field, json_object_get(object, field->key)).length)
            continue;
        jk_text_printf(page->out, "  %-*s  %s\n", (int)label_width, field->label,
                       jk_text_string(&page->cell));
    }
}

struct column {
    const struct jk_field *field;
    size_t width;
    bool numeric;
};

static void add_padded(struct page *page, const struct column *column, struct jk_span text)
{
    if (!text.length && column->numeric)
        text = jk_span_of("-");

    size_t padding = column->width - width_of(text);

    add_spaces(page->out, 2 + (column->numeric ? padding : 0));
    jk_text_add_span(page->out, text);
    add_spaces(page->out, column->numeric ? 0 : padding);
}

static void add_table(struct page *page, const struct jk_part *part, const json_t *rows)
{
    struct column columns[JK_MOST_COLUMNS];
    size_t count = 0, shown = JK_MIN(json_array_size(rows), MOST_ROWS);

    for (const struct jk_field *field = part->fields; field->key && count < JK_MOST_COLUMNS;
         field++) {
        struct column column = { field, strlen(field->label), jk_column_is_numeric(rows, field) };

        for (size_t row = 0; row < shown; row++) {
            const json_t *value = json_object_get(json_array_get(rows, row), field->key);
            size_t width = width_of(cell_text(page, field, value));

            column.width = JK_MAX(column.width, width);
        }
        if (!jk_column_is_empty(rows, field))
            columns[count++] = column;
    }
    if (!jk_table_has_figures(rows, part->fields))
        return;
    add_title(page, part->title);
    for (size_t i = 0; i < count; i++)
        add_padded(page, &columns[i], jk_span_of(columns[i].field->label));
    end_line(page->out);
    for (size_t row = 0; row < shown; row++) {
        for (size_t i = 0; i < count; i++) {
            const json_t *value = json_object_get(json_array_get(rows, row), columns[i].field->key);

            add_padded(page, &columns[i], cell_text(page, columns[i].field, value));
        }
        end_line(page->out);
    }
    if (shown < json_array_size(rows))
        jk_text_printf(page->out, "  and %zu more, which --json lists\n",
                       json_array_size(rows) - shown);
}

/* A note stays on one line, so that grep finds all of it. */
static void add_notes(struct page *page, const struct jk_part *part, const json_t *notes)
{
    size_t shown = JK_MIN(json_array_size(notes), MOST_ROWS);

    if (shown && page->out->length)
        add_title(page, NULL);
    for (size_t i = 0; i < shown; i++) {
        add_style(page, part->key && !strcmp(part->key, "warnings") ? yellow : bold);
        jk_text_printf(page->out, "%s:", part->title);
        add_style(page, plain);
        jk_text_add_char(page->out, ' ');
        jk_text_add_span(
            page->out, cell_text(page, &(struct jk_field){ .key = "" }, json_array_get(notes, i)));
        end_line(page->out);
    }
    if (shown < json_array_size(notes))
        jk_text_printf(page->out, "and %zu more, which --json lists\n",
                       json_array_size(notes) - shown);
}

/* Bars rise from 0 W, so that a steady load looks steady. A gap is a blank. */
static void add_sparkline(struct page *page, const json_t *timeline)
{
    enum { LEVELS = 8, LOWEST_BAR = 0x81 };
    const json_t *means = json_object_get(timeline, "mean_w");
    double top_w = 0;

    for (size_t i = 0; i < json_array_size(means); i++)
        top_w = fmax(top_w, json_number_value(json_array_get(means, i)));
    if (top_w <= 0)
        return;
    add_title(page, NULL);
    add_spaces(page->out, 2);
    for (size_t i = 0; i < json_array_size(means); i++) {
        const json_t *mean = json_array_get(means, i);
        double level = fmax(json_number_value(mean), 0) / top_w * (LEVELS - 1);

        if (json_is_number(mean))
            jk_text_printf(page->out, "\xe2\x96%c", LOWEST_BAR + (int)lrint(level));
        else
            jk_text_add_char(page->out, ' ');
    }
    jk_text_printf(page->out, "  0 to %s\n", jk_show_power(top_w).text);
}

static void add_verbatim(struct page *page, const struct jk_part *part, const json_t *object)
{
    struct jk_span rest = jk_span_trim(jk_span_of(jk_json_get_text(object, part->fields->key))),
                   line;

    if (!rest.length)
        return;
    if (page->out->length)
        add_title(page, part->title);
    while (jk_span_next(&rest, '\n', &line)) {
        jk_text_add_clean(page->out, line, true);
        end_line(page->out);
    }
}

void jk_report_text(struct jk_text *out, const json_t *result, const struct jk_part *view,
                    bool colour)
{
    struct page page = { .out = out, .colour = colour };

    for (const struct jk_part *part = view; part->kind != JK_PART_END; part++) {
        const json_t *value = part->key ? json_object_get(result, part->key) : result;

        if (part->kind == JK_PART_ANSWER)
            add_answer(&page, value);
        else if (part->kind == JK_PART_FACTS)
            add_facts(&page, part, value);
        else if (part->kind == JK_PART_TABLE)
            add_table(&page, part, value);
        else if (part->kind == JK_PART_NOTES)
            add_notes(&page, part, value);
        else if (part->kind == JK_PART_VERBATIM)
            add_verbatim(&page, part, value);
        else if (part->kind == JK_PART_TIMELINE)
            add_sparkline(&page, value);
    }
    out->failed |= page.cell.failed;
    jk_text_free(&page.cell);
}
