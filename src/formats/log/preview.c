#include "formats/log/preview.h"

#include "base/memory.h"

enum { MOST_ROWS = 2048, FEWEST_ROWS = 16, MOST_CELLS = 1 << 16, MOST_BYTES = 1 << 20 };

bool jk_is_header_row(const struct jk_header *header, const struct jk_rows *rows)
{
    size_t same = 0;

    if (rows->translator)
        return false;
    if (jk_span_starts(rows->fields[0], "#") && !jk_span_starts(rows->fields[0], "#N/A"))
        return true;
    for (size_t i = 0; i < rows->count; i++)
        if (rows->fields[i].length && jk_is_digit(rows->fields[i].start[0]))
            return false;
    for (size_t i = 0; i < JK_MIN(rows->count, header->count); i++) {
        struct jk_span field = jk_span_trim(jk_uncommented(rows->fields[i]));

        /* Our copy of a name may have gained its unit from the row below it. */
        same += field.length <= header->names[i].length &&
                jk_span_same(field, (struct jk_span){ header->names[i].start, field.length });
    }
    return same == rows->count || jk_is_unit_row(rows->fields, rows->count);
}

static int keep_row(struct jk_preview *preview, const struct jk_rows *rows, size_t count,
                    struct jk_error *err)
{
    if (JK_RESERVE(preview->rows, preview->row_capacity, preview->row_count + 1, err) < 0 ||
        JK_RESERVE(preview->cells, preview->cell_capacity, preview->cell_count + count, err) < 0)
        return -1;
    preview->rows[preview->row_count++] =
        (struct jk_preview_row){ rows->lines.number, preview->cell_count, count };
    for (size_t i = 0; i < count; i++) {
        preview->cells[preview->cell_count++] =
            (struct jk_preview_cell){ preview->text.length, rows->fields[i].length };
        jk_text_add_span(&preview->text, rows->fields[i]);
    }
    return preview->text.failed ? jk_fail_memory(err) : 0;
}

/* The header's own count, unless most rows agree on a smaller one. */
static size_t usual_count(const struct jk_preview *preview, size_t named)
{
    size_t leader = named, lead = 0, votes = 0;

    for (size_t i = 0; i < preview->row_count; i++) {
        if (!lead)
            leader = preview->rows[i].cell_count;
        lead = preview->rows[i].cell_count == leader ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < preview->row_count; i++)
        votes += preview->rows[i].cell_count == leader;
    return votes * 2 > preview->row_count ? leader : named;
}

static bool is_full(const struct jk_preview *preview)
{
    return preview->row_count == MOST_ROWS ||
           (preview->row_count >= FEWEST_ROWS &&
            (preview->cell_count > MOST_CELLS || preview->text.length > MOST_BYTES));
}

int jk_preview_read(struct jk_preview *preview, const struct jk_header *header,
                    struct jk_rows *rows, struct jk_error *err)
{
    size_t kept = 0;
    int more = 0;

    while (!is_full(preview) && (more = jk_rows_next(rows, err)) > 0)
        if (!jk_is_header_row(header, rows) &&
            keep_row(preview, rows, JK_MIN(rows->count, header->count), err) < 0)
            return -1;
    preview->column_count = usual_count(preview, header->count);
    for (size_t i = 0; i < preview->row_count; i++)
        if (preview->rows[i].cell_count >= preview->column_count)
            preview->rows[kept++] = preview->rows[i];
    preview->row_count = kept;
    return JK_MIN(more, 0);
}

void jk_preview_free(struct jk_preview *preview)
{
    jk_text_free(&preview->text);
    free(preview->rows);
    free(preview->cells);
    *preview = (struct jk_preview){ 0 };
}

struct jk_span jk_preview_cell(const struct jk_preview *preview, size_t row, int column)
{
    if (column < 0 || (size_t)column >= preview->rows[row].cell_count)
        return jk_span_of("");

    const struct jk_preview_cell *cell =
        &preview->cells[preview->rows[row].first_cell + (size_t)column];

    return (struct jk_span){ jk_text_string(&preview->text) + cell->start, cell->length };
}
