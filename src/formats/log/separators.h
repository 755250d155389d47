/* Finds every delimiter and line feed in a piece of a table, many bytes at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Both the text and `places` must have this much room past their ends. */
enum { JK_SEPARATOR_SLACK = 64 };

struct jk_separators {
    uint32_t *places; /* the caller's, with room for one in each byte */
    size_t count;
    size_t lines;
    /* The text holds a quote, a '#' or a CR without its LF, which need the general reader. */
    bool unusual;
};

typedef void jk_separator_finder(const char *text, size_t length, char delimiter,
                                 struct jk_separators *found);

jk_separator_finder jk_find_separators_portably;
/* The fastest that this processor can run. */
jk_separator_finder *jk_best_separator_finder(void);
