/* Any bytes as JSON, and as the series of a Prometheus answer. */
#include <stdlib.h>

#include "formats/json_scanner.h"
#include "fuzz.h"

/* What jansson accepts, within our limit on nesting, the scanner must accept too. */
static void scan(struct jk_span text)
{
    json_t *tree = json_loadb(text.start, text.length, 0, NULL);
    struct jk_json_scanner scanner;
    struct jk_error err;
    enum jk_json_token token;

    jk_json_scanner_start(&scanner, text);
    do
        token = jk_json_scanner_next(&scanner, &err);
    while (token > JK_JSON_END);
    if (tree && token == JK_JSON_FAILED && scanner.depth < JK_DEEPEST_JSON)
        abort();
    json_decref(tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jk_span series = { (const char *)data, size };
    struct jk_read_options options = { 0 };
    struct jk_text answer = { 0 };

    scan(series);
    jk_text_add(&answer, "{\"data\":{\"resultType\":\"matrix\",\"result\":");
    jk_text_add_span(&answer, series);
    jk_text_add(&answer, "}}");
    fuzz_log(fuzz_file((const uint8_t *)answer.data, answer.length), &options);
    jk_text_free(&answer);
    return 0;
}
