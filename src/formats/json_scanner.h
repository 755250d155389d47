/* JSON one token at a time, in bounded memory, for documents too large to hold as a tree. It takes
 * the NaN that Python writes, and several documents in a row. */
#pragma once

#include "base/input.h"
#include "base/text.h"

#define JK_DEEPEST_JSON 64

enum jk_json_token {
    JK_JSON_FAILED = -1,
    JK_JSON_END,
    JK_JSON_OPEN, /* of an object or an array */
    JK_JSON_CLOSE,
    JK_JSON_KEY,
    JK_JSON_VALUE, /* a string, a number or a word such as null */
};

struct jk_json_scanner {
    struct jk_span rest;
    struct jk_input *input; /* borrowed; refills `buffer` unless it is NULL */
    char *buffer;
    size_t buffer_size;

    uint64_t lines_passed;
    size_t depth;
    bool in_object[JK_DEEPEST_JSON + 1];
    bool expects_key;

    size_t length;
    char text[1024]; /* of a key or a value; what does not fit is cut */
};

void jk_json_scanner_start(struct jk_json_scanner *scanner, struct jk_span text);
enum jk_json_token jk_json_scanner_next(struct jk_json_scanner *scanner, struct jk_error *err);

static inline struct jk_span jk_json_scanner_text(const struct jk_json_scanner *scanner)
{
    return (struct jk_span){ scanner->text, scanner->length };
}

struct jk_json_member {
    char key[256];
    struct jk_span value; /* lives until the next call */
};

/* The next member of the outermost object that is neither an object nor an array. Returns 1, 0
 * when that object closes, or -1. */
int jk_json_scanner_member(struct jk_json_scanner *scanner, struct jk_json_member *member,
                           struct jk_error *err);
