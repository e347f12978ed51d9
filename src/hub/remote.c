#include "hub/remote.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "hub/name.h"

enum {
    MAX_RETRIES = 6,
    MAX_RETRIES_UNREACHABLE = 2, /* someone with no network should hear so at once */
    MAX_WAIT_SECONDS = 300,      /* the hub counts requests over five minutes */
    URL_PATH_BYTES = 2048
};

static const double first_wait_seconds = 0.25;

/* Reads a decimal number and returns what follows it, or NULL. */
static const char *parse_number(uint64_t *out, const char *text)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18) {
        return NULL;
    }
    *out = strtoull(text, NULL, 10);
    return text + digits;
}

/* The wait that the server asks for, or else one that doubles each time. */
static double seconds_to_wait(const lw_http_reply *reply, int retries)
{
    uint64_t asked = 0;
    const char *reset = reply->code == 429 ? strstr(reply->rate_limit, ";t=") : NULL;
    if (parse_number(&asked, reply->retry_after) || (reset && parse_number(&asked, reset + strlen(";t=")))) {
        return fmin((double)asked, MAX_WAIT_SECONDS);
    }
    return ldexp(first_wait_seconds, retries);
}

static lw_status refusal(const lw_remote *remote, const char *file, const lw_http_reply *reply)
{
    const char *name = remote->name;
    bool has_token = lw_http_has_token(remote->http);
    if (remote->token_refused && (reply->code == 401 || reply->code == 403)) {
        return LW_FAIL(LW_ERROR_IO,
                       "%s: the hub did not accept your token, and has no such model that needs none; set "
                       "HF_TOKEN to a valid one from https://huggingface.co/settings/tokens",
                       name);
    }
    if (strcmp(reply->error_code, "GatedRepo") == 0) {
        return LW_FAIL(
            LW_ERROR_IO, "%s is gated: accept its terms at https://huggingface.co/%s, %s", name, name,
            has_token ? "with the account that your token belongs to"
                      : "then set HF_TOKEN to a token from https://huggingface.co/settings/tokens");
    }
    if (strcmp(reply->error_code, "RevisionNotFound") == 0) {
        return LW_FAIL(LW_ERROR_IO,
                       "%s has no revision %s; its branches are at https://huggingface.co/%s/tree/main", name,
                       remote->revision, name);
    }
    if (reply->code == 403 && has_token && reply->error_message[0]) {
        /* Such as a fine-grained token that may not read gated models. */
        return LW_FAIL(LW_ERROR_IO,
                       "%s: the hub refused your token (%s); check what it may read at "
                       "https://huggingface.co/settings/tokens",
                       name, reply->error_message);
    }
    if (reply->code == 401 || reply->code == 403 || strcmp(reply->error_code, "RepoNotFound") == 0) {
        return LW_FAIL(
            LW_ERROR_IO,
            "%s: the hub has no such model, or keeps it from you (HTTP %ld); check the name, or set "
            "HF_TOKEN to a token that may read it, after accepting any terms on its page",
            name, reply->code);
    }
    return LW_FAIL(LW_ERROR_IO, "%s: %s: the hub answered HTTP %ld%s%s; check the name and HF_ENDPOINT", name,
                   file, reply->code, reply->error_message[0] ? ", " : "", reply->error_message);
}

/* Follows a failed try, whose message is set. Returns LW_OK when it is time for the next. */
static lw_status back_off(int *retries, lw_remote *remote, const lw_http_reply *reply,
                          const lw_report *report)
{
    bool unreachable = reply->fault == LW_HTTP_UNREACHABLE;
    /* Once part of a file has come, the network is known to be there and is worth a longer wait. */
    bool impatient = unreachable && report->total == 0;
    if (*retries >= (impatient ? MAX_RETRIES_UNREACHABLE : MAX_RETRIES)) {
        remote->unavailable = true;
        return LW_FAIL(LW_ERROR_IO, "%s: %s: %s; %s", remote->name, report->file, lw_last_error(),
                       unreachable ? "check the network, and https_proxy if it needs a proxy"
                                   : "try again later, and the download will resume");
    }
    double seconds = seconds_to_wait(reply, *retries);
    if (!impatient) {
        lw_report_note(remote->options, "%s: %s; trying again in %g s", report->file, lw_last_error(),
                       seconds);
    }
    ++*retries;
    return lw_report_wait(report, seconds);
}

/* The hub refuses a token that has expired even where it needs none. */
static lw_status send_with_any_token(lw_http_reply *reply, lw_remote *remote, const lw_http_request *request)
{
    LW_TRY(lw_http_send(reply, remote->http, request));
    if (reply->code != 401 || !reply->had_token) {
        return LW_OK;
    }
    remote->token_refused = true;
    lw_http_drop_token(remote->http);
    lw_report_note(remote->options, "%s: the hub did not accept your token; trying without it", remote->name);
    return lw_http_send(reply, remote->http, request);
}

/* As lw_http_send(), but a busy or failing server counts as a broken connection. */
static lw_status ask(lw_http_reply *reply, lw_remote *remote, const lw_http_request *request)
{
    lw_status status = send_with_any_token(reply, remote, request);
    remote->proxy_refused = reply->proxy_refused;
    LW_TRY(status);
    if (reply->code == 408 || reply->code == 429 || reply->code >= 500) {
        reply->fault = LW_HTTP_BROKEN;
        return LW_FAIL(LW_ERROR_IO, "the hub %s (HTTP %ld)",
                       reply->code == 429 ? "has had too many requests" : "is not working", reply->code);
    }
    return LW_OK;
}

/* As ask(), until there is an answer. A `text` that the request fills is emptied for each try. */
static lw_status insist(lw_http_reply *reply, lw_remote *remote, const lw_http_request *request,
                        lw_remote_text *text)
{
    for (int retries = 0;;) {
        lw_status status = ask(reply, remote, request);
        if (status == LW_OK || reply->fault == LW_HTTP_FINAL) {
            return status;
        }
        LW_TRY(back_off(&retries, remote, reply, request->report));
        if (text) {
            text->length = 0;
        }
    }
}

/* An etag comes in quotes, perhaps after W/. */
static bool parse_etag(lw_digest *out, const char *header)
{
    header += strncmp(header, "W/", 2) == 0 ? 2 : 0;
    header += header[0] == '"';
    char bare[LW_HEADER_BYTES];
    (void)snprintf(bare, sizeof bare, "%.*s", (int)strcspn(header, "\""), header);
    return lw_digest_parse(out, bare);
}

static lw_status read_description(lw_remote_file *out, const lw_remote *remote, const lw_http_reply *reply)
{
    out->surely_absent = strcmp(reply->error_code, "EntryNotFound") == 0;
    if (reply->code == 404 && (out->surely_absent || !reply->error_code[0])) {
        return LW_OK;
    }
    if (reply->code >= 400) {
        return refusal(remote, out->name, reply);
    }
    const char *lacking = NULL;
    if (!lw_digest_parse(&out->commit, reply->commit)) {
        lacking = "commit";
    } else if (!parse_etag(&out->etag, reply->linked_etag[0] ? reply->linked_etag : reply->etag)) {
        lacking = "checksum";
    } else if (!parse_number(&out->size, reply->linked_size[0] ? reply->linked_size : reply->length)) {
        lacking = "size";
    }
    if (lacking) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: %s: the server's answer has no valid %s; check HF_ENDPOINT and any proxy",
                       remote->name, out->name, lacking);
    }
    out->exists = true;
    return LW_OK;
}

lw_status lw_remote_describe(lw_remote_file *out, lw_remote *remote, const char *revision, const char *file)
{
    *out = (lw_remote_file){.name = file};
    char path[URL_PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/resolve/%s/%s", remote->name, lw_name_escape(revision, false).text,
                   lw_name_escape(file, true).text);
    const lw_report report = {.options = remote->options, .file = file};
    const lw_http_request request = {.path = path, .report = &report};
    lw_http_reply reply;
    LW_TRY(insist(&reply, remote, &request, NULL));
    return read_description(out, remote, &reply);
}

/* The body of one response. */
typedef struct body {
    const lw_remote_sink *sink;
    lw_report *report;
    bool begun;
    uint64_t offset;
} body;

static lw_status on_body(void *user, const lw_http_reply *reply, const void *data, size_t bytes)
{
    body *b = user;
    lw_report *report = b->report;

    /* A server that ignores the range answers 200, and starts from the first byte. */
    if (!b->begun && reply->code == 206) {
        bool known = strncmp(reply->range, "bytes ", 6) == 0 && parse_number(&b->offset, reply->range + 6);
        if (!known || b->offset > report->done) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: the server sent the wrong part of it; check any proxy",
                           report->file);
        }
    }
    b->begun = true;
    if (bytes > report->total - b->offset) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: the server sent more than its %" PRIu64 " bytes; check any proxy", report->file,
                       report->total);
    }
    LW_TRY(b->sink->write(b->sink->user, b->offset, data, bytes));
    b->offset += bytes;
    if (b->offset > report->done) {
        report->done = b->offset;
    }
    return LW_OK;
}

lw_status lw_remote_read(const lw_remote_sink *sink, lw_remote *remote, const lw_remote_file *file,
                         lw_report *report)
{
    /* Every try starts at the hub, because the addresses that it redirects to expire. */
    char path[URL_PATH_BYTES];
    (void)snprintf(path, sizeof path, "%s/resolve/%s/%s", remote->name, file->commit.hex,
                   lw_name_escape(file->name, true).text);

    for (int retries = 0; report->done < report->total;) {
        body b = {.sink = sink, .report = report};
        const lw_http_request request = {path, report, on_body, &b, report->done};
        lw_http_reply reply;
        lw_status status = ask(&reply, remote, &request);
        if (status != LW_OK && reply.fault == LW_HTTP_FINAL) {
            return status;
        }
        if (report->done == report->total) {
            break;
        }
        if (status == LW_OK && reply.code >= 300) {
            return refusal(remote, file->name, &reply);
        }
        if (status == LW_OK) {
            lw_set_error("the server stopped after %" PRIu64 " of %" PRIu64 " bytes", b.offset,
                         report->total);
        }
        if (report->done > request.from) {
            retries = 0; /* a bad line gets there in the end, so only tries that gain nothing count */
        }
        LW_TRY(back_off(&retries, remote, &reply, report));
    }
    return LW_OK;
}

static lw_status on_text(void *user, const lw_http_reply *reply, const void *data, size_t bytes)
{
    (void)reply;
    lw_remote_text *text = user;
    if (bytes > text->limit - text->length) {
        return LW_FAIL(LW_ERROR_FORMAT, "the server's list of files is past the limit of %zu bytes",
                       text->limit);
    }
    LW_TRY(LW_RESERVE(text->bytes, text->capacity, text->length + bytes + 1));
    memcpy(text->bytes + text->length, data, bytes);
    text->length += bytes;
    text->bytes[text->length] = '\0';
    return LW_OK;
}

lw_status lw_remote_read_summary(lw_remote_text *out, lw_remote *remote)
{
    char path[URL_PATH_BYTES];
    (void)snprintf(path, sizeof path, "api/models/%s/revision/%s", remote->name,
                   lw_name_escape(remote->revision, false).text);
    const lw_report report = {.options = remote->options, .file = "the list of files"};
    const lw_http_request request = {.path = path, .report = &report, .on_body = on_text, .user = out};
    lw_http_reply reply;
    LW_TRY(insist(&reply, remote, &request, out));
    return reply.code == 200 ? LW_OK : refusal(remote, report.file, &reply);
}
