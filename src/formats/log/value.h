/* Numbers in cells, as people save them: "58.67 W", "58,67", "1 234,5", "[N/A]". */
#pragma once

#include "base/number.h"

enum jk_value_kind {
    JK_VALUE_NUMBER,
    JK_VALUE_MISSING,    /* empty, or no number at all */
    JK_VALUE_WRONG_MARK, /* a number, but not with this decimal mark */
};

/* `suffix` gets what follows the number, such as its unit. */
enum jk_value_kind jk_value_scan(struct jk_span cell, char decimal_mark, struct jk_decimal *number,
                                 struct jk_span *suffix);
/* With either decimal mark, and at most a short unit after it. */
bool jk_is_number(struct jk_span cell);
static inline bool jk_starts_with_any(struct jk_span text, const char *characters)
{
    return text.length && text.start[0] && strchr(characters, text.start[0]);
}

/* Whether a cell is one of the usual ways to say that there is no reading. */
bool jk_means_missing(struct jk_span cell);

/* A time since 1970 may keep its own mark, since spreadsheets leave such a column as text. After
 * nine digits in a row, neither mark can separate thousands. */
char jk_mark_of_time(struct jk_span cell, char usual_mark);

/* The decimal mark that a cell must have: '.' or ',', '?' for "1,234" and "1.234", which can have
 * either, and 0 when it has none. */
char jk_evident_mark(struct jk_span cell);
