/* Finds where a table starts, how it is delimited, and what its columns are called. */
#pragma once

#include "formats/log/options.h"
#include "formats/log/rows.h"

/* Starts zeroed. */
struct jk_header {
    const struct jk_dialect *dialect;
    uint64_t line;         /* its number; 0 when the table has no header */
    uint64_t lines_before; /* the first row */
    uint64_t rows_above;   /* lines above the header that look like data */
    bool named;

    struct jk_text text; /* holds the names */
    struct jk_span *names;
    size_t count;
};

/* Also sets how `rows` splits, and leaves it at the first row. */
int jk_header_find(struct jk_header *header, struct jk_rows *rows, struct jk_error *err);
/* Replaces the names by these, which have tabs between. */
int jk_header_rename(struct jk_header *header, struct jk_span names, struct jk_error *err);
void jk_header_free(struct jk_header *header);

/* A row such as "# Idx W C %" or "s,W", which belongs to the header. */
bool jk_is_unit_row(const struct jk_span *fields, size_t count);
/* A column by its name or its number from 1; -1 when there is none. */
int jk_header_column(const struct jk_header *header, const char *wanted);
/* The first whose plain name is in the list; -1 when there is none. */
int jk_header_among(const struct jk_header *header, const char *plain_names);
/* Fails, listing the columns after the message. */
int jk_header_fail(const struct jk_header *header, const struct jk_rows *rows, const char *message,
                   struct jk_error *err);
