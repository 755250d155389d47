#include "formats/log/translation.h"

#include <stdlib.h>

#include "base/date.h"
#include "base/number.h"

static void add_cell(struct jk_text *rows, struct jk_span cell, char ending)
{
    size_t start = rows->length;

    if (cell.length)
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
    add_cell(&translation->rows, row.uuid, '\t');
    add_cell(&translation->rows, row.metric, '\t');
    add_cell(&translation->rows, row.value, '\n');
}

void jk_translation_add_cut(struct jk_translation *translation)
{
    jk_text_add(&translation->rows, "cut\n");
}

void jk_translation_clear(struct jk_translation *translation)
{
    jk_text_free(&translation->rows);
    free(translation->state);
    json_decref(translation->memory);
    *translation = (struct jk_translation){ .warnings = translation->warnings };
}

void jk_translation_note_time(struct jk_translation *translation, struct jk_span line)
{
    struct jk_stamp stamp;
    double epoch;

    line = jk_span_trim(line);
    if ((jk_stamp_parse(line, &stamp) && stamp.has_time) ||
        (jk_parse_real(line, &epoch) && epoch > 8e8))
        jk_span_copy(translation->next_time, sizeof(translation->next_time), line);
}

void jk_translation_start_report(struct jk_translation *translation)
{
    JK_COPY(translation->time, translation->next_time);
    translation->next_time[0] = translation->device[0] = translation->section[0] = '\0';
}

bool jk_next_token(struct jk_span *rest, struct jk_span *token)
{
    while (rest->length && (unsigned char)rest->start[0] <= ' ')
        *rest = jk_span_after(*rest, 1);
    *token = (struct jk_span){ rest->start, 0 };
    while (token->length < rest->length && (unsigned char)rest->start[token->length] > ' ')
        token->length++;
    *rest = jk_span_after(*rest, token->length);
    return token->length > 0;
}
