/* A log that is no table is turned into the rows of a long one. */
#pragma once

#include "base/json.h"

#define JK_TRANSLATED_COLUMNS "time\thost\tdevice\tuuid\tmetric\tvalue"

/* The rows, and what a dialect remembers between lines. All is forgotten on rewinding. */
struct jk_translation {
    struct jk_text rows;
    char time[64], next_time[64];
    char device[96];
    char section[96];
    bool unterminated; /* the line ended with the file, so it may have been cut */
    void *state;       /* one allocation */
    json_t *memory;    /* an object */
    json_t *warnings;  /* borrowed */
};

struct jk_translated_row {
    struct jk_span time, host, device, uuid, metric, value;
};

/* The metric is named as a column would be: "gpu power [W]". */
void jk_translation_add(struct jk_translation *translation, struct jk_translated_row row);
/* Has a line that ends too soon counted as a row cut short. */
void jk_translation_add_cut(struct jk_translation *translation);
void jk_translation_clear(struct jk_translation *translation);

/* For a report that is printed in a loop: keeps a line that is a time, for the next report. */
void jk_translation_note_time(struct jk_translation *translation, struct jk_span line);
/* A report without a time of its own does not get that of the one before. */
void jk_translation_start_report(struct jk_translation *translation);

/* Takes the next run of text between white space off `rest`. False when none is left. */
bool jk_next_token(struct jk_span *rest, struct jk_span *token);
