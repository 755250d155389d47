/* An input's lines, ended by LF, CRLF or CR, in bounded memory. */
#pragma once

#include "base/input.h"
#include "base/text.h"

#define JK_LONGEST_LINE (4 << 20)

/* Zero it and set `input`. */
struct jk_lines {
    struct jk_input *input; /* borrowed */
    uint64_t number;        /* of the line last returned, from 1 */
    bool unterminated;      /* that line ended with the file, so it may have been cut */

    char *buffer;
    size_t capacity, at, length;
    bool exhausted;
};

/* Returns 1 and a line that lives until the next call, 0 at the end, or -1. */
int jk_lines_next(struct jk_lines *lines, struct jk_span *line, struct jk_error *err);
/* Extends the line last returned by the next one, for a quoted field that holds a line break. */
int jk_lines_extend(struct jk_lines *lines, struct jk_span *line, struct jk_error *err);
void jk_lines_rewind(struct jk_lines *lines);
void jk_lines_free(struct jk_lines *lines);

/* For a plain file: where the next line starts, and going on from the line after line `number`. */
int64_t jk_lines_offset(const struct jk_lines *lines);
void jk_lines_seek(struct jk_lines *lines, int64_t offset, uint64_t number);
