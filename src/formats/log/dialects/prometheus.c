/* The answer to a Prometheus range query, or several in a row:
 * {"data": {"result": [{"metric": {LABELS}, "values": [[TIME, "VALUE"], ...]}, ...]}} */
#include "base/memory.h"
#include "formats/json_scanner.h"
#include "formats/log/dialect.h"
#include "formats/log/dialects/labels.h"

/* The series are found by their keys at any depth, so the envelope may be missing. */
struct answer {
    struct jk_json_scanner scanner;
    char buffer[16384];
    char key[128];
    size_t series_depth; /* of the object whose labels were read last; else 0 */
    bool in_values;
};

static const char current[] = "current series";

static bool recognises(struct jk_span start)
{
    start = jk_span_trim(start);
    return (jk_span_starts(start, "{") || jk_span_starts(start, "[")) &&
           (jk_span_find(start, "\"resultType\"") || jk_span_find(start, "\"errorType\"") ||
            (jk_span_find(start, "\"metric\"") && jk_span_find(start, "\"values\"")));
}

static int malformed(enum jk_json_token token, struct jk_error *err)
{
    return token == JK_JSON_FAILED
               ? -1
               : jk_fail(err, JK_BAD_INPUT,
                         "this is not the answer to a range query, in which each series has "
                         "\"metric\" and then \"values\"; use /api/v1/query_range");
}

static int read_labels(struct answer *answer, json_t *labels, struct jk_error *err)
{
    struct jk_json_scanner *scanner = &answer->scanner;
    enum jk_json_token token;

    while ((token = jk_json_scanner_next(scanner, err)) == JK_JSON_KEY) {
        jk_span_copy(answer->key, sizeof(answer->key), jk_json_scanner_text(scanner));
        if ((token = jk_json_scanner_next(scanner, err)) != JK_JSON_VALUE)
            return malformed(token, err);
        if (jk_labels_add(labels, answer->key, jk_json_scanner_text(scanner), err) < 0)
            return -1;
    }
    return token == JK_JSON_CLOSE ? 0 : malformed(token, err);
}

static int start_series(struct jk_translation *translation, struct jk_error *err)
{
    struct answer *answer = translation->state;
    json_t *labels = json_object();
    json_t *description =
        read_labels(answer, labels, err) < 0 ? NULL : jk_labels_describe(translation, labels, err);

    json_decref(labels);
    answer->series_depth = answer->scanner.depth;
    answer->key[0] = '\0';
    if (!description)
        return -1;
    return json_object_set_new(translation->memory, current, description) < 0 ? jk_fail_memory(err)
                                                                              : 0;
}

static int read_point(struct jk_translation *translation, struct jk_error *err)
{
    struct jk_json_scanner *scanner = &((struct answer *)translation->state)->scanner;
    enum jk_json_token token;

    if ((token = jk_json_scanner_next(scanner, err)) != JK_JSON_VALUE)
        return malformed(token, err);
    jk_span_copy(translation->time, sizeof(translation->time), jk_json_scanner_text(scanner));
    if ((token = jk_json_scanner_next(scanner, err)) != JK_JSON_VALUE)
        return malformed(token, err);
    jk_labels_add_point(translation, json_object_get(translation->memory, current),
                        jk_span_of(translation->time), jk_json_scanner_text(scanner));
    return (token = jk_json_scanner_next(scanner, err)) == JK_JSON_CLOSE ? 0
                                                                         : malformed(token, err);
}

static int follow_opening(struct jk_translation *translation, struct jk_error *err)
{
    struct answer *answer = translation->state;

    if (answer->in_values)
        return read_point(translation, err);
    if (!strcmp(answer->key, "metric"))
        return start_series(translation, err);
    answer->in_values = !strcmp(answer->key, "values");
    if (!strcmp(answer->key, "value") ||
        (answer->in_values &&
         (!answer->series_depth || answer->series_depth + 1 != answer->scanner.depth)))
        return malformed(JK_JSON_OPEN, err);
    return 0;
}

static int follow_value(struct jk_translation *translation, struct jk_error *err)
{
    enum { MOST_WARNINGS = 16 };
    const struct answer *answer = translation->state;
    struct jk_span text = jk_json_scanner_text(&answer->scanner);

    if (answer->in_values)
        return malformed(JK_JSON_VALUE, err);
    if (!strcmp(answer->key, "error"))
        return jk_fail(err, JK_BAD_INPUT, "the server refused the query: %.*s", (int)text.length,
                       text.start);
    if (!strcmp(answer->key, "warnings") && json_array_size(translation->warnings) < MOST_WARNINGS)
        jk_note(translation->warnings, "the server warned: %.*s", (int)text.length, text.start);
    return 0;
}

static int follow_token(struct jk_translation *translation, struct jk_error *err)
{
    struct answer *answer = translation->state;
    enum jk_json_token token = jk_json_scanner_next(&answer->scanner, err);

    switch (token) {
    case JK_JSON_OPEN:
        return follow_opening(translation, err) < 0 ? -1 : 1;
    case JK_JSON_VALUE:
        return follow_value(translation, err) < 0 ? -1 : 1;
    case JK_JSON_KEY:
        jk_span_copy(answer->key, sizeof(answer->key), jk_json_scanner_text(&answer->scanner));
        return 1;
    case JK_JSON_CLOSE:
        answer->in_values = false;
        answer->key[0] = '\0';
        if (answer->scanner.depth < answer->series_depth)
            answer->series_depth = 0;
        return 1;
    default:
        return token == JK_JSON_END ? 0 : -1;
    }
}

static int translate(struct jk_translation *translation, struct jk_lines *lines,
                     struct jk_error *err)
{
    struct answer *answer = translation->state;

    if (!answer) {
        if (!(translation->state = answer = jk_alloc(sizeof(*answer), err)))
            return -1;
        answer->scanner.input = lines->input;
        answer->scanner.buffer = answer->buffer;
        answer->scanner.buffer_size = sizeof(answer->buffer);
    }

    int more = follow_token(translation, err);

    lines->number = answer->scanner.lines_passed + 1;
    return more;
}

const struct jk_dialect jk_dialect_prometheus = {
    .name = "prometheus-matrix",
    .recognises = recognises,
    .translate_stream = translate,
    .time_unit_ns = JK_SECOND,
    .repeats_series = true,
};
