#include "formats/json_scanner.h"

#include <stdlib.h>

enum { UNREADABLE = -2, NO_MORE = -1 };

void jk_json_scanner_start(struct jk_json_scanner *scanner, struct jk_span text)
{
    *scanner = (struct jk_json_scanner){ .rest = text };
}

static int peek(struct jk_json_scanner *scanner, struct jk_error *err)
{
    if (!scanner->rest.length && scanner->input) {
        int64_t got = jk_input_read(scanner->input, scanner->buffer, scanner->buffer_size, err);

        if (got < 0)
            return UNREADABLE;
        scanner->rest = (struct jk_span){ scanner->buffer, (size_t)got };
    }
    return scanner->rest.length ? (unsigned char)scanner->rest.start[0] : NO_MORE;
}

static int take(struct jk_json_scanner *scanner, struct jk_error *err)
{
    int c = peek(scanner, err);

    if (c >= 0)
        scanner->rest = jk_span_after(scanner->rest, 1);
    scanner->lines_passed += c == '\n';
    return c;
}

static void keep(struct jk_json_scanner *scanner, int c)
{
    if (scanner->length < sizeof(scanner->text))
        scanner->text[scanner->length++] = (char)c;
}

static int ended_early(int c, struct jk_error *err)
{
    return c == UNREADABLE ? -1 : jk_fail(err, JK_BAD_INPUT, "the JSON is cut short");
}

/* The halves of a surrogate pair become malformed UTF-8, which is replaced when it is shown. */
static int keep_code_point(struct jk_json_scanner *scanner, struct jk_error *err)
{
    char digits[5] = "", *end;

    for (size_t i = 0; i < 4; i++) {
        int c = take(scanner, err);

        if (c < 0)
            return ended_early(c, err);
        digits[i] = (char)c;
    }

    int code = (int)strtol(digits, &end, 16);

    if (end != digits + 4 || code < 0)
        return jk_fail(err, JK_BAD_INPUT, "not valid JSON: a malformed \\u escape");
    if (code >= 0x800) {
        keep(scanner, 0xe0 | code >> 12);
        keep(scanner, 0x80 | (code >> 6 & 0x3f));
    } else if (code >= 0x80) {
        keep(scanner, 0xc0 | code >> 6);
    }
    keep(scanner, code < 0x80 ? code : 0x80 | (code & 0x3f));
    return 0;
}

static int scan_string(struct jk_json_scanner *scanner, struct jk_error *err)
{
    for (int c; (c = take(scanner, err)) != '"';) {
        bool escaped = c == '\\';

        if (escaped)
            c = take(scanner, err);
        if (c < 0)
            return ended_early(c, err);
        if (!escaped || c != 'u')
            keep(scanner, escaped && jk_is_letter((char)c) ? ' ' : c);
        else if (keep_code_point(scanner, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_in_word(int c)
{
    return c > 0 &&
           (jk_is_digit((char)c) || jk_is_letter((char)c) || c == '.' || c == '-' || c == '+');
}

static int scan_word(struct jk_json_scanner *scanner, int first, struct jk_error *err)
{
    int c;

    if (!is_in_word(first) || scanner->expects_key)
        return jk_fail(err, JK_BAD_INPUT, "not valid JSON: a key or a value is malformed");
    keep(scanner, first);
    while (is_in_word(c = peek(scanner, err)))
        keep(scanner, take(scanner, err));
    return c == UNREADABLE || (c == NO_MORE && scanner->depth) ? ended_early(c, err) : 0;
}

static enum jk_json_token scan_bracket(struct jk_json_scanner *scanner, int c, struct jk_error *err)
{
    bool opens = c == '{' || c == '[', of_object = c == '{' || c == '}';

    if (opens && scanner->depth == JK_DEEPEST_JSON)
        return jk_fail(err, JK_BAD_INPUT, "the JSON is nested past the limit of %d levels",
                       JK_DEEPEST_JSON);
    if (opens ? scanner->expects_key
              : !scanner->depth || scanner->in_object[scanner->depth] != of_object)
        return jk_fail(err, JK_BAD_INPUT, "not valid JSON: a '%c' is out of place", c);
    if (opens)
        scanner->in_object[++scanner->depth] = of_object;
    else
        scanner->depth--;
    scanner->expects_key = scanner->in_object[scanner->depth];
    return opens ? JK_JSON_OPEN : JK_JSON_CLOSE;
}

enum jk_json_token jk_json_scanner_next(struct jk_json_scanner *scanner, struct jk_error *err)
{
    bool is_key = scanner->expects_key;
    int c;

    /* Keys and values alternate, so commas and colons say nothing new. */
    do
        c = take(scanner, err);
    while (c == ' ' || c == ',' || c == ':' || c == '\n' || c == '\r' || c == '\t');
    scanner->length = 0;
    if (c < 0)
        return c == NO_MORE && !scanner->depth ? JK_JSON_END : ended_early(c, err);
    if (c == '{' || c == '[' || c == '}' || c == ']')
        return scan_bracket(scanner, c, err);
    if ((c == '"' ? scan_string(scanner, err) : scan_word(scanner, c, err)) < 0)
        return JK_JSON_FAILED;
    scanner->expects_key = !is_key && scanner->in_object[scanner->depth];
    return is_key ? JK_JSON_KEY : JK_JSON_VALUE;
}

int jk_json_scanner_member(struct jk_json_scanner *scanner, struct jk_json_member *member,
                           struct jk_error *err)
{
    member->key[0] = '\0';
    for (;;) {
        enum jk_json_token token = jk_json_scanner_next(scanner, err);

        if (token == JK_JSON_FAILED)
            return -1;
        if (!scanner->depth)
            return 0;
        member->value = jk_json_scanner_text(scanner);
        if (scanner->depth == 1 && token == JK_JSON_KEY)
            jk_span_copy(member->key, sizeof(member->key), member->value);
        if (scanner->depth == 1 && token == JK_JSON_VALUE)
            return 1;
    }
}
