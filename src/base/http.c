#include "base/http.h"

#include "base/loader.h"
#include "base/memory.h"

/* libcurl's ABI fixes these numbers, so that its headers are not needed to build. */
enum {
    OPTION_WRITE_DATA = 10001,
    OPTION_URL = 10002,
    OPTION_USER_AGENT = 10018,
    OPTION_ACCEPT_ENCODING = 10102,
    OPTION_WRITE_FUNCTION = 20011,
    OPTION_LOW_SPEED_LIMIT = 19,
    OPTION_LOW_SPEED_TIME = 20,
    OPTION_NETRC = 51,
    OPTION_CONNECT_TIMEOUT = 78,
    OPTION_NO_SIGNAL = 99,
    INFO_RESPONSE_CODE = 0x200002,
};

/* The second is longer than Prometheus's own default limit on a query. */
static const long connect_patience_s = 15, silence_patience_s = 150;

struct curl {
    void *(*init)(void);
    int (*set)(void *handle, int option, ...);
    int (*perform)(void *handle);
    int (*get)(void *handle, int info, ...);
    const char *(*explain)(int code);
    void (*cleanup)(void *handle);
};

struct transfer {
    jk_http_sink *sink;
    void *context;
    struct jk_error *err;
    bool refused;
};

static int load_curl(struct curl *curl, struct jk_error *err)
{
    static const char *const sonames[] = { "libcurl.so.4", "libcurl-gnutls.so.4" };
    static const struct jk_symbol symbols[] = {
        { "curl_easy_init", offsetof(struct curl, init), true },
        { "curl_easy_setopt", offsetof(struct curl, set), true },
        { "curl_easy_perform", offsetof(struct curl, perform), true },
        { "curl_easy_getinfo", offsetof(struct curl, get), true },
        { "curl_easy_strerror", offsetof(struct curl, explain), true },
        { "curl_easy_cleanup", offsetof(struct curl, cleanup), true },
    };

    for (size_t i = 0; i < JK_COUNT(sonames); i++)
        if (jk_library_load(sonames[i], symbols, JK_COUNT(symbols), curl, err) == 0)
            return 0;
    return jk_fail(err, JK_UNAVAILABLE, "libcurl cannot be loaded (%s); install it", err->message);
}

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;

    transfer->refused = transfer->sink(transfer->context, (struct jk_span){ data, size * count },
                                       transfer->err) < 0;
    return transfer->refused ? 0 : size * count;
}

int jk_http_get(const char *url, jk_http_sink *sink, void *context, struct jk_error *err)
{
    struct transfer transfer = { sink, context, err, false };
    struct curl curl;
    long status = 0;

    if (!jk_span_starts(jk_span_of(url), "http://") && !jk_span_starts(jk_span_of(url), "https://"))
        return jk_fail(err, JK_BAD_INPUT, "the address must start with http:// or https://");
    if (load_curl(&curl, err) < 0)
        return -1;

    void *handle = curl.init();

    if (!handle)
        return jk_fail_memory(err);
    curl.set(handle, OPTION_URL, url);
    curl.set(handle, OPTION_USER_AGENT, "joulekit/" JK_VERSION);
    curl.set(handle, OPTION_ACCEPT_ENCODING, "");
    curl.set(handle, OPTION_NETRC, 1L);
    curl.set(handle, OPTION_NO_SIGNAL, 1L);
    curl.set(handle, OPTION_CONNECT_TIMEOUT, connect_patience_s);
    curl.set(handle, OPTION_LOW_SPEED_LIMIT, 1L);
    curl.set(handle, OPTION_LOW_SPEED_TIME, silence_patience_s);
    curl.set(handle, OPTION_WRITE_FUNCTION, receive);
    curl.set(handle, OPTION_WRITE_DATA, &transfer);

    int code = curl.perform(handle);

    curl.get(handle, INFO_RESPONSE_CODE, &status);
    curl.cleanup(handle);
    if (transfer.refused)
        return -1;
    /* libcurl's fuller messages can quote the URL. */
    return code ? jk_fail(err, JK_UNAVAILABLE, "%s; check the address, and that the server runs",
                          curl.explain(code))
                : (int)status;
}

void jk_url_add_encoded(struct jk_text *url, const char *value)
{
    for (; *value; value++) {
        if (jk_is_letter(*value) || jk_is_digit(*value) || strchr("-._~", *value))
            jk_text_add_char(url, *value);
        else
            jk_text_printf(url, "%%%02X", (unsigned char)*value);
    }
}

void jk_url_add_shown(struct jk_text *text, const char *url)
{
    const char *scheme_end = url + strspn(url, "htpsHTPS"), *login_end = strrchr(url, '@');
    const char *host = jk_starts_with(scheme_end, "://") ? scheme_end + strlen("://") : url;
    const char *parameters = url + strcspn(url, "?#");

    jk_text_add_span(text, jk_span_between(url, host));
    /* With an '@' after a '?', there is no telling a password from a parameter. */
    if (login_end && login_end > parameters) {
        jk_text_add(text, "...");
        return;
    }
    if (login_end)
        host = login_end + 1;
    jk_text_add_span(text, (struct jk_span){ host, strcspn(host, "?#") });
}
