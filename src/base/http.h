/* An HTTP client, over the host's libcurl, which is loaded on first use. */
#pragma once

#include "base/text.h"

/* Takes a piece of the body. Returns 0, or -1 to give up. */
typedef int jk_http_sink(void *context, struct jk_span piece, struct jk_error *err);

/* Returns the status of the answer, or -1. Follows no redirection. A login comes from the URL or
 * from ~/.netrc, and is in no message. */
int jk_http_get(const char *url, jk_http_sink *sink, void *context, struct jk_error *err);

/* Adds `value`, percent-encoded. */
void jk_url_add_encoded(struct jk_text *url, const char *value);
/* Adds what may be shown of `url`: no login, and no parameters, which can hold tokens. */
void jk_url_add_shown(struct jk_text *text, const char *url);
