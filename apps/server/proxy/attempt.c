/* Sends a request to one worker, and passes on the events that are new. */
#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/numbers.h"
#include "server/proxy/proxy.h"

enum {
    GLANCE_MILLISECONDS = 50
};

typedef struct attempt {
    server_dispatch *dispatch;
    CURL *curl;
    server_resume resume; /* as it was sent */
    size_t sent;

    char *pending; /* the start of a line */
    size_t length;
    size_t room;
    size_t events;
    size_t tokens;

    bool is_over;
    bool is_full;
    lw_fate fate;
} attempt;

static void conclude(attempt *a, lw_fate fate)
{
    if (!a->is_over) {
        a->is_over = true;
        a->fate = fate;
    }
}

/* Our own failure, which has set the message. */
static void check(attempt *a, lw_status status)
{
    if (status != LW_OK) {
        conclude(a, LW_FATE_UNKNOWN);
    }
}

static size_t give_body(char *out, size_t size, size_t count, void *user)
{
    attempt *a = user;
    const server_dispatch *d = a->dispatch;
    const struct {
        const void *data;
        size_t bytes;
    } parts[] = {{d->task->submission.body, d->task->submission.length},
                 {d->tokens, a->resume.token_count * sizeof *d->tokens},
                 {&a->resume, sizeof a->resume}};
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

static lw_status note_token(attempt *a, server_choice_token token)
{
    server_dispatch *d = a->dispatch;
    size_t index = a->tokens++;
    if (index < d->resume.token_count) {
        return memcmp(&token, &d->tokens[index], sizeof token) == 0
                   ? LW_OK
                   : LW_FAIL(LW_ERROR_IO,
                             "a worker failed, and the next did not repeat the start of its reply");
    }
    if (index >= SERVER_MOST_RESUMED) {
        return LW_OK;
    }
    LW_TRY(LW_RESERVE(d->tokens, d->token_room, index + 1));
    d->tokens[d->resume.token_count++] = token;
    server_dispatch_acquit(d);
    return LW_OK;
}

static bool has_code(const server_event *event, const char *code)
{
    return event->fault.code && strcmp(event->fault.code, code) == 0;
}

/* Some errors are the worker's own, and not for the client. */
static void take_last(attempt *a, const server_event *event, json_t *owner)
{
    server_dispatch *d = a->dispatch;
    if (has_code(event, SERVER_SHUTTING_DOWN)) {
        conclude(a, LW_FATE_CRASHED);
    } else if (has_code(event, SERVER_STALLED)) {
        conclude(a, LW_FATE_STALLED);
    } else if (has_code(event, SERVER_QUEUE_FULL) && d->is_resumed) {
        a->is_full = true;
        conclude(a, LW_FATE_UNKNOWN);
    } else {
        json_decref(d->last_owner);
        d->last_owner = json_incref(owner);
        d->last = *event;
        conclude(a, event->fault.is_grave ? LW_FATE_FAULTED : LW_FATE_SERVED);
    }
}

static lw_status pass_on(attempt *a, const server_event *event)
{
    server_dispatch *d = a->dispatch;
    server_outbox *outbox = d->task->outbox;
    bool is_behind = a->events < d->events;
    if (event->kind == SERVER_EVENT_NOTE) {
        /* The progress of a successor would seem to the client to go backwards. */
        return is_behind ? server_outbox_note(outbox, "catching up", NULL)
                         : server_outbox_post(outbox, event);
    }
    if (event->kind == SERVER_EVENT_TEXT && event->token >= 0) {
        LW_TRY(note_token(a, (server_choice_token){(uint32_t)event->choice, event->token}));
    }
    d->events = lw_max(d->events, ++a->events);
    return is_behind ? LW_OK : server_outbox_post(outbox, event);
}

static lw_status take_line(attempt *a)
{
    server_event event;
    json_t *owner = NULL;
    lw_status status = server_event_read(&event, &owner, a->pending, a->length);
    if (status == LW_OK && (event.kind == SERVER_EVENT_END || event.kind == SERVER_EVENT_ERROR)) {
        take_last(a, &event, owner);
    } else if (status == LW_OK) {
        status = pass_on(a, &event);
    }
    json_decref(owner);
    a->length = 0;
    return status;
}

static lw_status take_lines(attempt *a, const char *data, const char *end)
{
    while (data < end && !a->is_over) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        size_t bytes = (size_t)((newline ? newline + 1 : end) - data);
        LW_TRY(LW_RESERVE(a->pending, a->room, a->length + bytes));
        memcpy(a->pending + a->length, data, bytes);
        a->length += bytes;
        data += bytes;
        LW_TRY(newline ? take_line(a) : LW_OK);
    }
    return LW_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the type */
static size_t take_bytes(char *data, size_t size, size_t count, void *user)
{
    check(user, take_lines(user, data, data + size * count));
    return size * count;
}

static void transfer(attempt *a, CURLM *multi, const lw_lease *lease)
{
    server_dispatch *d = a->dispatch;
    int running = 1;
    while (!a->is_over && curl_multi_perform(multi, &running) == CURLM_OK && running && !a->is_over) {
        if (!server_task_is_wanted(d->task)) {
            conclude(a, LW_FATE_UNKNOWN);
        } else if (!lw_governor_holds(d->governor, lease)) {
            conclude(a, LW_FATE_SILENT);
        } else {
            (void)curl_multi_poll(multi, NULL, 0, GLANCE_MILLISECONDS, NULL);
        }
    }
    int left = 0;
    const CURLMsg *message = curl_multi_info_read(multi, &left);
    /* A lack of descriptors here says nothing of the worker. */
    long error = 0;
    (void)curl_easy_getinfo(a->curl, CURLINFO_OS_ERRNO, &error);
    if (!a->is_over && message && message->data.result == CURLE_COULDNT_CONNECT && error != ECONNREFUSED) {
        check(a,
              LW_FAIL(LW_ERROR_IO, "cannot reach a worker: %s", error ? strerror((int)error) : "no socket"));
    }
    conclude(a, LW_FATE_CRASHED);
}

static bool set_up(attempt *a, struct curl_slist *headers, const lw_lease *lease)
{
    const server_dispatch *d = a->dispatch;
    char url[96];
    (void)snprintf(url, sizeof url, "http://127.0.0.1:%u%s", lease->port, d->task->submission.route->path);
    size_t bytes = d->task->submission.length + a->resume.token_count * sizeof *d->tokens + sizeof a->resume;
    CURL *curl = a->curl;
    return !curl_easy_setopt(curl, CURLOPT_URL, url) && !curl_easy_setopt(curl, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) && !curl_easy_setopt(curl, CURLOPT_POST, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) &&
           !curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) &&
           !curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, lw_governor_key(d->governor)) &&
           !curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)bytes) &&
           !curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body) &&
           !curl_easy_setopt(curl, CURLOPT_READDATA, a) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes) &&
           !curl_easy_setopt(curl, CURLOPT_WRITEDATA, a);
}

lw_fate server_dispatch_attempt(bool *is_full, server_dispatch *dispatch, const lw_lease *lease)
{
    attempt a = {.dispatch = dispatch, .curl = curl_easy_init(), .resume = dispatch->resume};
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
    *is_full = a.is_full;
    return a.fate;
}
