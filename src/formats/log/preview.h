/* A table's first rows, held in memory while its layout is worked out. */
#pragma once

#include "formats/log/header.h"

/* Starts zeroed. Holds only rows with the usual number of fields. */
struct jk_preview {
    size_t row_count;
    size_t column_count; /* the usual number of fields in a row */

    struct jk_text text;
    struct jk_preview_row {
        uint64_t line;
        size_t first_cell, cell_count;
    } * rows;
    size_t row_capacity;
    struct jk_preview_cell {
        size_t start, length;
    } * cells;
    size_t cell_count, cell_capacity;
};

int jk_preview_read(struct jk_preview *preview, const struct jk_header *header,
                    struct jk_rows *rows, struct jk_error *err);
void jk_preview_free(struct jk_preview *preview);

/* Empty for a column that is negative or that the row lacks. */
struct jk_span jk_preview_cell(const struct jk_preview *preview, size_t row, int column);

/* Whether the row in `rows` is a comment, or the header again. */
bool jk_is_header_row(const struct jk_header *header, const struct jk_rows *rows);
