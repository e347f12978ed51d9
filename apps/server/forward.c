/* Sends a request to one worker, and passes on what is new in its response. */
#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/numbers.h"
#include "formats/json_text.h"
#include "server/dispatch.h"
#include "server/faults.h"

enum {
    GLANCE_MILLISECONDS = 50
};

#define DATA "data: "
#define STARTS(text, opening) (strncmp(text, opening, strlen(opening)) == 0)

typedef struct attempt {
    server_dispatch *dispatch;
    CURL *curl;
    server_errand errand; /* as it was sent */
    size_t sent;

    char *pending; /* of the response, and a NUL */
    size_t length;
    size_t room;
    size_t events;
    size_t tokens;

    bool is_over;
    lw_fate fate;
    unsigned status;
} attempt;

static void conclude(attempt *a, lw_fate fate, unsigned status)
{
    if (!a->is_over) {
        a->is_over = true;
        a->fate = fate;
        a->status = status;
    }
}

/* Our own failure, which has set the message. */
static void check(attempt *a, lw_status status)
{
    if (status != LW_OK) {
        conclude(a, LW_FATE_UNKNOWN, 0);
    }
}

static size_t give_body(char *out, size_t size, size_t count, void *user)
{
    attempt *a = user;
    const server_dispatch *d = a->dispatch;
    const struct {
        const void *data;
        size_t bytes;
    } parts[] = {{d->submission.body, d->submission.length},
                 {d->tokens, a->errand.token_count * sizeof *d->tokens},
                 {&a->errand, sizeof a->errand}};
    size_t at = a->sent;
    for (size_t i = 0; i < LW_COUNT(parts); at -= parts[i++].bytes) {
        if (at < parts[i].bytes) {
            size_t bytes = lw_min(size * count, parts[i].bytes - at);
            memcpy(out, (const char *)parts[i].data + at, bytes);
            a->sent += bytes;
            return bytes;
        }
    }
    return 0;
}

static lw_status note_token(attempt *a, const char *text)
{
    server_dispatch *d = a->dispatch;
    char *comma = NULL;
    server_said said = {(uint32_t)strtoul(text + 1, &comma, 10), 0};
    said.token = (lw_token)strtol(comma + (*comma == ','), NULL, 10);
    size_t index = a->tokens++;
    if (index < d->errand.token_count) {
        return memcmp(&said, &d->tokens[index], sizeof said) == 0
                   ? LW_OK
                   : LW_FAIL(LW_ERROR_IO,
                             "a worker failed, and the next did not repeat the start of its reply");
    }
    if (index >= SERVER_MOST_SAID) {
        return LW_OK;
    }
    LW_TRY(LW_RESERVE(d->tokens, d->token_room, index + 1));
    d->tokens[d->errand.token_count++] = said;
    server_dispatch_acquit(d);
    return LW_OK;
}

/* Whether an error is the worker's own, and not for the client. */
static bool is_workers_own(attempt *a, const char *json)
{
    if (!STARTS(json, "{\"error\"") && !STARTS(json, "{\"" SERVER_FAULT_KEY "\"")) {
        return false;
    }
    json_t *body = lw_json_from_text(json, strlen(json), JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *error = json_object_get(body, "error");
    const char *code = json_string_value(json_object_get(error, "code"));
    if (json_number_value(json_object_get(body, SERVER_FAULT_KEY)) == SERVER_FAULT_MARKER) {
        const char *message = json_string_value(json_object_get(error, "message"));
        (void)snprintf(a->dispatch->last_fault, sizeof a->dispatch->last_fault, "%s", message ? message : "");
        conclude(a, LW_FATE_FAULTED, 0);
    } else if (code && strcmp(code, SERVER_SHUTTING_DOWN) == 0) {
        conclude(a, LW_FATE_CRASHED, 0);
    } else if (code && strcmp(code, SERVER_STALLED) == 0) {
        conclude(a, LW_FATE_STALLED, 0);
    } else if (code && strcmp(code, SERVER_QUEUE_FULL) == 0 && a->dispatch->is_resumed) {
        conclude(a, LW_FATE_UNKNOWN, 429);
    }
    json_decref(body);
    return a->is_over;
}

/* `length` includes its blank line. */
static void take_event(attempt *a, const char *event, size_t length)
{
    server_dispatch *d = a->dispatch;
    if (STARTS(event, SERVER_SAID_COMMENT)) {
        check(a, note_token(a, event + strlen(SERVER_SAID_COMMENT)));
    } else if (!STARTS(event, DATA)) {
        /* The progress of a successor would seem to the client to go backwards. */
        static const char behind[] = ": catching up\n\n";
        check(a, a->events >= d->events ? server_outbox_pass(d->outbox, event, length)
                                        : server_outbox_pass(d->outbox, behind, strlen(behind)));
    } else if (STARTS(event, DATA "[DONE]")) {
        conclude(a, LW_FATE_SERVED, 200);
    } else if (is_workers_own(a, event + strlen(DATA))) {
        return;
    } else if (STARTS(event, DATA "{\"error\"")) {
        check(a, server_outbox_pass(d->outbox, event, length));
        conclude(a, LW_FATE_SERVED, 500);
    } else if (a->events++ >= d->events) {
        check(a, server_outbox_pass(d->outbox, event, length));
        d->events++;
    }
}

static bool is_streaming(const attempt *a)
{
    const char *type = NULL;
    return curl_easy_getinfo(a->curl, CURLINFO_CONTENT_TYPE, &type) == CURLE_OK && type &&
           STARTS(type, "text/event-stream");
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the type */
static size_t take_header(char *line, size_t size, size_t count, void *user)
{
    const attempt *a = user;
    if (line[0] == '\r' && is_streaming(a)) {
        server_outbox_begin_stream(a->dispatch->outbox);
    }
    return size * count;
}

static size_t take_bytes(char *data, size_t size, size_t count, void *user)
{
    attempt *a = user;
    size_t bytes = size * count;
    if (LW_RESERVE(a->pending, a->room, a->length + bytes + 1) != LW_OK) {
        check(a, LW_ERROR_MEMORY);
        return 0;
    }
    memcpy(a->pending + a->length, data, bytes);
    a->length += bytes;
    a->pending[a->length] = '\0';
    if (is_streaming(a)) {
        const char *event = a->pending;
        for (const char *end = strstr(event, "\n\n"); end && !a->is_over; end = strstr(event, "\n\n")) {
            take_event(a, event, (size_t)(end + 2 - event));
            event = end + 2;
        }
        a->length -= (size_t)(event - a->pending);
        memmove(a->pending, event, a->length + 1);
    }
    return bytes;
}

/* A response that is not a stream is passed on only when it is whole. It may be an error after a stream
 * began. */
static void take_whole(attempt *a)
{
    server_outbox *outbox = a->dispatch->outbox;
    long status = 0;
    (void)curl_easy_getinfo(a->curl, CURLINFO_RESPONSE_CODE, &status);
    if (a->pending && !is_streaming(a) && !is_workers_own(a, a->pending)) {
        check(a, server_outbox_streams(outbox)
                     ? server_outbox_post(outbox, lw_json_from_text(a->pending, a->length, 0, NULL))
                     : server_outbox_pass(outbox, a->pending, a->length));
        conclude(a, LW_FATE_SERVED, (unsigned)status);
    }
}

static void transfer(attempt *a, CURLM *multi, const lw_lease *lease)
{
    server_dispatch *d = a->dispatch;
    int running = 1;
    while (!a->is_over && curl_multi_perform(multi, &running) == CURLM_OK && running && !a->is_over) {
        if (!server_dispatch_is_wanted(d)) {
            conclude(a, LW_FATE_UNKNOWN, 0);
        } else if (!lw_governor_holds(d->service->settings.governor, lease)) {
            conclude(a, LW_FATE_SILENT, 0);
        } else {
            (void)curl_multi_poll(multi, NULL, 0, GLANCE_MILLISECONDS, NULL);
        }
    }
    int left = 0;
    const CURLMsg *message = curl_multi_info_read(multi, &left);
    if (!a->is_over && message && message->data.result == CURLE_OK) {
        take_whole(a);
    }
    /* A lack of descriptors here says nothing of the worker. */
    long error = 0;
    (void)curl_easy_getinfo(a->curl, CURLINFO_OS_ERRNO, &error);
    if (!a->is_over && message && message->data.result == CURLE_COULDNT_CONNECT && error != ECONNREFUSED) {
        check(a,
              LW_FAIL(LW_ERROR_IO, "cannot reach a worker: %s", error ? strerror((int)error) : "no socket"));
    }
    conclude(a, LW_FATE_CRASHED, 0);
}

static bool set_up(attempt *a, struct curl_slist *headers, const lw_lease *lease)
{
    const server_dispatch *d = a->dispatch;
    char url[96];
    (void)snprintf(url, sizeof url, "http://127.0.0.1:%u/v1/%scompletions", lease->port,
                   d->submission.is_chat ? "chat/" : "");
    size_t bytes = d->submission.length + a->errand.token_count * sizeof *d->tokens + sizeof a->errand;
    CURL *curl = a->curl;
    return !curl_easy_setopt(curl, CURLOPT_URL, url) && !curl_easy_setopt(curl, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) && !curl_easy_setopt(curl, CURLOPT_POST, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) &&
           !curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, lw_governor_key(d->service->settings.governor)) &&
           !curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)bytes) &&
           !curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body) &&
           !curl_easy_setopt(curl, CURLOPT_READDATA, a) &&
           !curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header) &&
           !curl_easy_setopt(curl, CURLOPT_HEADERDATA, a) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, a);
}

lw_fate server_dispatch_forward(unsigned *status, server_dispatch *dispatch, const lw_lease *lease)
{
    attempt a = {.dispatch = dispatch, .curl = curl_easy_init(), .errand = dispatch->errand};
    CURLM *multi = curl_multi_init();
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    if (a.curl && multi && headers && set_up(&a, headers, lease) &&
        curl_multi_add_handle(multi, a.curl) == CURLM_OK) {
        transfer(&a, multi, lease);
        (void)curl_multi_remove_handle(multi, a.curl);
    } else {
        check(&a, LW_FAIL(LW_ERROR_MEMORY, "not enough memory to reach a worker"));
    }
    curl_slist_free_all(headers);
    curl_easy_cleanup(a.curl);
    (void)curl_multi_cleanup(multi);
    free(a.pending);
    *status = a.status;
    return a.fate;
}
