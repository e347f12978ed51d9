#include "hub/http.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <curl/curl.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "hub/settings.h"
#include "hub/trust.h"

enum {
    MAX_REDIRECTS = 10,
    CONNECT_SECONDS = 15,
    BUFFER_BYTES = 256 << 10,
    MAX_UNWANTED_BYTES = 1 << 20,
    ORIGIN_BYTES = 320
};

/* scheme://host:port, which unlike a URL holds no password or signature and so can be shown. */
typedef struct origin {
    char text[ORIGIN_BYTES];
    bool secure;
} origin;

struct lw_http {
    CURL *curl;
    char *endpoint;
    origin home;
    struct curl_slist *authorization; /* NULL without a token */
    double stall_seconds;
};

/* One request and its response. */
typedef struct exchange {
    const lw_http *http;
    const lw_http_request *request;
    lw_http_reply *reply;
    origin server;
    double last_heard;
    size_t unwanted;   /* bytes of an error page or a redirect's body */
    lw_status stopped; /* why a callback ended it */
} exchange;

/* Accepts only http and https. */
static bool parse_origin(origin *out, const char *url)
{
    CURLU *parts = curl_url();
    char *scheme = NULL;
    char *host = NULL;
    char *port = NULL;
    bool valid = parts && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK;
    if (valid) {
        out->secure = strcasecmp(scheme, "https") == 0;
        int length = snprintf(out->text, sizeof out->text, "%s://%s:%s", scheme, host, port);
        valid = length < ORIGIN_BYTES && (out->secure || strcasecmp(scheme, "http") == 0);
    }
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parts);
    return valid;
}

static void copy_header(char *value, const char *name, const char *line, size_t length)
{
    size_t start = strlen(name);
    if (value[0] || length <= start || line[start] != ':' || strncasecmp(line, name, start) != 0) {
        return;
    }
    start++;
    while (start < length && (unsigned char)line[start] <= ' ') {
        start++;
    }
    while (length > start && (unsigned char)line[length - 1] <= ' ') {
        length--;
    }
    length = lw_min(length - start, LW_HEADER_BYTES - 1);
    memcpy(value, line + start, length);
    value[length] = '\0';
}

static size_t on_header(char *line, size_t one, size_t length, void *user)
{
    exchange *x = user;
    lw_http_reply *reply = x->reply;
    const struct {
        const char *name;
        char *value;
        bool lasts; /* through redirects */
    } headers[] = {
        {"x-repo-commit", reply->commit, true},      {"x-linked-etag", reply->linked_etag, true},
        {"x-linked-size", reply->linked_size, true}, {"etag", reply->etag, false},
        {"content-length", reply->length, false},    {"content-range", reply->range, false},
        {"retry-after", reply->retry_after, false},  {"ratelimit", reply->rate_limit, false},
        {"x-error-code", reply->error_code, false},  {"x-error-message", reply->error_message, false},
    };
    bool is_first_line = length > 5 && memcmp(line, "HTTP/", 5) == 0;
    for (size_t i = 0; i < LW_COUNT(headers); i++) {
        if (is_first_line && !headers[i].lasts) {
            headers[i].value[0] = '\0';
        }
        copy_header(headers[i].value, headers[i].name, line, length);
    }
    x->last_heard = lw_seconds();
    return one * length;
}

static size_t on_data(char *data, size_t one, size_t bytes, void *user)
{
    exchange *x = user;
    curl_easy_getinfo(x->http->curl, CURLINFO_RESPONSE_CODE, &x->reply->code);
    if (x->reply->code == 200 || x->reply->code == 206) {
        x->stopped = x->request->on_body(x->request->user, x->reply, data, bytes);
    } else {
        /* Reading these to their end keeps the connection fit for the next request. */
        x->unwanted += bytes;
    }
    x->last_heard = lw_seconds();
    return x->stopped == LW_OK && x->unwanted <= MAX_UNWANTED_BYTES ? one * bytes : 0;
}

/* libcurl calls this as data comes, and once a second when none does. */
static int on_tick(void *user, curl_off_t down_total, curl_off_t down, curl_off_t up_total, curl_off_t up)
{
    (void)down_total;
    (void)down;
    (void)up_total;
    (void)up;
    exchange *x = user;
    if (x->stopped == LW_OK && lw_seconds() - x->last_heard > x->http->stall_seconds) {
        x->reply->fault = LW_HTTP_BROKEN;
        x->stopped = LW_FAIL(LW_ERROR_IO, "%s sent nothing for %g s", x->server.text, x->http->stall_seconds);
    }
    if (x->stopped == LW_OK) {
        x->stopped = lw_report_progress(x->request->report);
    }
    return x->stopped != LW_OK;
}

static lw_status explain(const exchange *x, CURLcode result)
{
    const char *server = x->server.text;
    const char *reason = curl_easy_strerror(result);
    switch (result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
        x->reply->fault = LW_HTTP_UNREACHABLE;
        return LW_FAIL(LW_ERROR_IO, "cannot reach %s (%s)", server, reason);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return LW_FAIL(LW_ERROR_IO,
                       "cannot verify the certificate of %s (%s); set CURL_CA_BUNDLE to a file of the "
                       "certificates to trust",
                       server, reason);
    case CURLE_OUT_OF_MEMORY:
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for a request to %s", server);
    default:
        x->reply->fault = LW_HTTP_BROKEN;
        return LW_FAIL(LW_ERROR_IO, "the connection to %s broke (%s)", server, reason);
    }
}

/* A proxy answers a request for https when it is asked for a tunnel, and one for http in the server's place.
 * There, only 407 is surely its own. */
static lw_status check_proxy(const exchange *x)
{
    long code = 0;
    curl_easy_getinfo(x->http->curl, CURLINFO_HTTP_CONNECTCODE, &code);
    code = x->reply->code == 407 ? 407 : code;
    if (code < 400 || code >= 500 || code == 408 || code == 429) {
        return LW_OK;
    }
    x->reply->proxy_refused = true;
    const char *variable = x->server.secure ? "https_proxy" : "http_proxy";
    if (code == 407) {
        return LW_FAIL(LW_ERROR_IO,
                       "the proxy wants a valid name and password for %s (HTTP 407); set %s to "
                       "http://NAME:PASSWORD@HOST:PORT",
                       x->server.text, variable);
    }
    return LW_FAIL(LW_ERROR_IO, "the proxy refuses to connect to %s (HTTP %ld); check %s and no_proxy",
                   x->server.text, code, variable);
}

static lw_status send_once(lw_http_reply *reply, lw_http *http, const lw_http_request *request,
                           const char *url)
{
    exchange x = {.http = http, .request = request, .reply = reply, .last_heard = lw_seconds()};
    if (!parse_origin(&x.server, url) || (http->home.secure && !x.server.secure)) {
        return LW_FAIL(LW_ERROR_IO, "%s redirects to an address that is not https", http->home.text);
    }
    reply->had_token = http->authorization && strcasecmp(x.server.text, http->home.text) == 0;
    char range[32];
    (void)snprintf(range, sizeof range, "%" PRIu64 "-", request->from);

    CURL *curl = http->curl;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, reply->had_token ? http->authorization : NULL);
    curl_easy_setopt(curl, request->on_body ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_RANGE, request->from > 0 ? range : NULL);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &x);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &x);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &x);
    CURLcode result = curl_easy_setopt(curl, CURLOPT_URL, url);
    if (result == CURLE_OK) {
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
        result = curl_easy_perform(curl);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L); /* closing a connection ticks too, when `x` is gone */
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->code);
    LW_TRY(x.stopped);
    LW_TRY(check_proxy(&x));
    return result == CURLE_OK || x.unwanted > MAX_UNWANTED_BYTES ? LW_OK : explain(&x, result);
}

/* Redirects are followed here, since libcurl's rule for who sees the token differs between its versions. */
lw_status lw_http_send(lw_http_reply *reply, lw_http *http, const lw_http_request *request)
{
    *reply = (lw_http_reply){0};
    char *url = lw_format("%s/%s", http->endpoint, request->path);
    for (int hops = 0; url && hops <= MAX_REDIRECTS; hops++) {
        lw_status status = send_once(reply, http, request, url);
        free(url);
        LW_TRY(status);

        const char *next = NULL;
        curl_easy_getinfo(http->curl, CURLINFO_REDIRECT_URL, &next);
        bool described = reply->commit[0] && reply->linked_etag[0] && reply->linked_size[0];
        if (!next || (described && !request->on_body)) {
            return LW_OK;
        }
        url = lw_format("%s", next);
    }
    if (!url) {
        return LW_ERROR_MEMORY;
    }
    free(url);
    return LW_FAIL(LW_ERROR_IO, "%s redirects more than %d times; check HF_ENDPOINT", http->home.text,
                   MAX_REDIRECTS);
}

static lw_status read_authorization(lw_http *http)
{
    char *token = NULL;
    LW_TRY(lw_settings_token(&token));
    if (!token) {
        return LW_OK;
    }
    char *header = lw_format("Authorization: Bearer %s", token);
    http->authorization = header ? curl_slist_append(NULL, header) : NULL;
    free(header);
    free(token);
    return http->authorization ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the token");
}

static void start_libcurl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static lw_status set_up(lw_http *http)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libcurl);

    LW_TRY(lw_settings_endpoint(&http->endpoint));
    if (!parse_origin(&http->home, http->endpoint)) {
        return LW_FAIL(LW_ERROR_IO, "HF_ENDPOINT: expected an address such as https://huggingface.co");
    }
    LW_TRY(read_authorization(http));
    http->stall_seconds = lw_settings_stall_seconds();

    CURL *curl = curl_easy_init();
    if (!curl) {
        return LW_FAIL(LW_ERROR_IO, "libcurl did not start");
    }
    http->curl = curl;
    char agent[64];
    (void)snprintf(agent, sizeof agent, "longwave/%s", lw_version());
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L); /* a signal's handler is shared by all threads */
    curl_easy_setopt(curl, CURLOPT_USERAGENT, agent);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "identity"); /* sizes and ranges count the file's bytes */
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    char room[PATH_MAX];
    const char *trusted = lw_trusted_file(room);
    if (trusted) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, trusted);
    }
    if (lw_settings_ca_folder()) {
        curl_easy_setopt(curl, CURLOPT_CAPATH, lw_settings_ca_folder());
    }
    return LW_OK;
}

lw_status lw_http_open(lw_http **out)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = set_up(*out);
    if (status != LW_OK) {
        lw_http_close(*out);
        *out = NULL;
    }
    return status;
}

void lw_http_close(lw_http *http)
{
    if (!http) {
        return;
    }
    curl_easy_cleanup(http->curl);
    curl_slist_free_all(http->authorization);
    free(http->endpoint);
    free(http);
}

bool lw_http_has_token(const lw_http *http)
{
    return http->authorization != NULL;
}

void lw_http_drop_token(lw_http *http)
{
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, NULL);
    curl_slist_free_all(http->authorization);
    http->authorization = NULL;
}
