#include "base/lines.h"

#include "base/memory.h"

enum { PIECE = 65536 };

/* Moves the text from `keep` on to the front, and reads more behind it. */
static int refill(struct jk_lines *lines, size_t keep, struct jk_error *err)
{
    size_t kept = lines->length - keep;

    if (kept > JK_LONGEST_LINE)
        return jk_fail(err, JK_BAD_INPUT,
                       "%s: line %llu is over the limit of %d MiB; check that this is a log, and "
                       "that its quotes are closed",
                       jk_input_name(lines->input), (unsigned long long)lines->number + 1,
                       JK_LONGEST_LINE >> 20);
    if (kept)
        memmove(lines->buffer, lines->buffer + keep, kept);
    lines->length = kept;
    lines->at -= keep;
    if (JK_RESERVE(lines->buffer, lines->capacity, kept + PIECE, err) < 0)
        return -1;

    int64_t got = jk_input_read(lines->input, lines->buffer + kept, PIECE, err);

    if (got < 0)
        return -1;
    lines->length += (size_t)got;
    lines->exhausted = got < PIECE;
    return 0;
}

/* The offset of the first line ending from `at` on, or the buffer's length. */
static size_t find_ending(const struct jk_lines *lines)
{
    /* In strides, so that a file with only CR is not searched to its end for each line. */
    for (size_t at = lines->at; at < lines->length; at += 512) {
        size_t stride = JK_MIN(lines->length - at, 512);
        const char *start = lines->buffer + at;
        const char *feed = memchr(start, '\n', stride);
        const char *carriage = memchr(start, '\r', feed ? (size_t)(feed - start) : stride);

        if (carriage || feed)
            return (size_t)((carriage ? carriage : feed) - lines->buffer);
    }
    return lines->length;
}

static int take_line(struct jk_lines *lines, size_t start, struct jk_span *line,
                     struct jk_error *err)
{
    size_t end = find_ending(lines);

    /* Two more bytes must be in sight to tell CR from CRLF, and from Python's CRCRLF. */
    while (end + 2 >= lines->length && !lines->exhausted) {
        if (refill(lines, start, err) < 0)
            return -1;
        start = 0;
        end = find_ending(lines);
    }
    line->start = lines->buffer + start;
    if (lines->at == lines->length)
        return 0;
    line->length = end - start;

    struct jk_span ending = { lines->buffer + end, lines->length - end };

    lines->unterminated = !ending.length;
    lines->at = end + (ending.length > 0);
    if (ending.length && ending.start[0] == '\r')
        lines->at += jk_span_starts(ending, "\r\r\n") ? 2 : jk_span_starts(ending, "\r\n");
    lines->number++;
    return 1;
}

int jk_lines_next(struct jk_lines *lines, struct jk_span *line, struct jk_error *err)
{
    return take_line(lines, lines->at, line, err);
}

int jk_lines_extend(struct jk_lines *lines, struct jk_span *line, struct jk_error *err)
{
    return take_line(lines, (size_t)(line->start - lines->buffer), line, err);
}

void jk_lines_rewind(struct jk_lines *lines)
{
    jk_input_rewind(lines->input);
    lines->number = lines->at = lines->length = 0;
    lines->unterminated = lines->exhausted = false;
}

void jk_lines_free(struct jk_lines *lines)
{
    free(lines->buffer);
    *lines = (struct jk_lines){ 0 };
}

int64_t jk_lines_offset(const struct jk_lines *lines)
{
    return jk_input_offset(lines->input) - (int64_t)(lines->length - lines->at);
}

void jk_lines_seek(struct jk_lines *lines, int64_t offset, uint64_t number)
{
    jk_input_seek(lines->input, offset);
    lines->number = number;
    lines->at = lines->length = 0;
    lines->exhausted = false;
}
