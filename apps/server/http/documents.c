/* Takes the text out of a posted document, as parts that a message can hold. The connection's own thread does
 * the work, and needs no model, so a governor does it too. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "document/document.h"
#include "formats/json_text.h"
#include "server/http/exchange.h"
#include "textfile/place.h"

enum {
    MOST_AT_ONCE = 4,      /* each may take a core, and a parser's memory is outside the budget */
    MOST_NAME_BYTES = 800, /* so that a place still fits in a source */
    SOURCE_BYTES = 1024,
    UNREADABLE = 422
};

/* The response takes the place of the submission's body, and so is charged and freed as that was. */
typedef struct extraction {
    server_exchange *exchange;
    const char *name;
    json_t *warnings;
    bool is_cancelled;
    uint64_t text_bytes;
    size_t newlines; /* that end the text so far */
} extraction;

static void note_warning(void *user, lw_notice notice, const char *line)
{
    (void)notice;
    extraction *e = user;
    e->warnings = lw_json_append(e->warnings, lw_json_text(line));
}

static bool is_cancelled(void *user)
{
    extraction *e = user;
    e->is_cancelled = e->is_cancelled || e->exchange->server->service.breaking_off ||
                      server_client_has_left(e->exchange, false);
    return e->is_cancelled;
}

static lw_status put(extraction *e, const char *bytes, size_t length)
{
    server_submission *response = &e->exchange->submission;
    server_fault fault = server_claim_hold(&response->claim, response->length + length);
    if (fault.status != 0) {
        server_refuse(e->exchange, fault.status, fault.code, "%s", fault.message);
        return LW_ERROR_MEMORY;
    }
    LW_TRY(LW_RESERVE(response->body, e->exchange->capacity, response->length + length + 1));
    memcpy(response->body + response->length, bytes, length);
    response->length += length;
    return LW_OK;
}

static lw_status put_markup(extraction *e, const char *markup)
{
    return put(e, markup, strlen(markup));
}

/* Takes the value over, and leaves out `trimmed` bytes at each end: 1 for a string that goes on. */
static lw_status put_value(extraction *e, json_t *value, size_t trimmed)
{
    char *printed = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    json_decref(value);
    lw_status status = printed ? put(e, printed + trimmed, strlen(printed) - 2 * trimmed)
                               : LW_FAIL(LW_ERROR_MEMORY, "out of memory");
    free(printed);
    return status;
}

/* A message's parts are joined with nothing between them, and `run` starts a paragraph with each. */
static lw_status end_part(extraction *e)
{
    for (; e->newlines < 2; e->newlines++) {
        LW_TRY(put_markup(e, "\\n"));
    }
    return put_markup(e, "\"}");
}

static lw_status begin_part(extraction *e, const char *place)
{
    if (e->text_bytes > 0) {
        LW_TRY(end_part(e));
        LW_TRY(put_markup(e, ","));
    }
    char source[SOURCE_BYTES];
    lw_name_source(source, sizeof source, e->name, place);
    LW_TRY(put_markup(e, "{\"type\":\"text\",\"source\":"));
    LW_TRY(put_value(e, lw_json_text(source), 0));
    return put_markup(e, ",\"text\":\"");
}

static lw_status put_text(extraction *e, const char *text, size_t length)
{
    size_t limit = e->exchange->settings->body_limit;
    e->text_bytes += length;
    if (e->text_bytes > limit) {
        server_refuse(e->exchange, 413, "body_too_large",
                      "%.300s: its text has more than %zu bytes; --body-limit allows more", e->name, limit);
        return LW_ERROR_ARGUMENT;
    }
    for (size_t i = 0; i < length; i++) {
        e->newlines = text[i] == '\n' ? e->newlines + 1 : 0;
    }
    return put_value(e, json_stringn(text, length), 1);
}

static lw_status put_document(extraction *e, lw_text_file *file)
{
    LW_TRY(put_markup(e, "{\"parts\":["));
    for (;;) {
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(lw_text_file_next(&text, &length, file));
        if (length == 0) {
            break;
        }
        lw_text_origin origin = lw_text_file_origin(file);
        LW_TRY(e->text_bytes == 0 || origin.starts_place ? begin_part(e, origin.place) : LW_OK);
        LW_TRY(put_text(e, text, length));
    }
    LW_TRY(e->text_bytes > 0 ? end_part(e) : LW_OK);
    LW_TRY(put_markup(e, "],\"warnings\":"));
    LW_TRY(put_value(e, json_incref(e->warnings), 0));
    return put_markup(e, "}");
}

static void drop_body(server_exchange *exchange)
{
    server_submission_release(&exchange->submission, 0);
    exchange->submission.length = exchange->capacity = 0;
}

/* The parsers read from a file. */
static lw_status open_body(lw_text_file **out, extraction *e, lw_documents *documents)
{
    const server_submission *given = &e->exchange->submission;
    lw_store copy;
    lw_status status = lw_store_open(&copy, "posted document", documents->folder);
    status = status == LW_OK ? lw_store_write(&copy, 0, (const uint8_t *)given->body, given->length) : status;
    lw_file_part whole = {copy.descriptor, 0, given->length};
    drop_body(e->exchange);
    status = status == LW_OK ? lw_document_open_part(out, e->name, whole, documents) : status;
    lw_store_close(&copy);
    return status;
}

static const char *query_value(const server_exchange *exchange, const char *key)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, key);
}

static lw_status extract(server_exchange *exchange)
{
    const char *name = query_value(exchange, "name");
    if (!name || !*name || strlen(name) > MOST_NAME_BYTES || !lw_utf8_is_valid(name, strlen(name))) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "name the file, as in ?name=report.pdf, in at most %d bytes of UTF-8",
                       MOST_NAME_BYTES);
    }
    extraction e = {exchange, name, .warnings = json_array()};
    lw_observer observer = {sizeof observer, note_warning, .is_cancelled = is_cancelled, .user = &e};
    lw_documents documents = {.decoding = {.encoding = query_value(exchange, "encoding")},
                              .folder = exchange->settings->chat->tape_folder,
                              .observer = &observer};
    lw_text_file *file = NULL;
    lw_status status = lw_reader_check_encoding(&documents.decoding);
    status = status == LW_OK ? open_body(&file, &e, &documents) : status;
    status = status == LW_OK ? put_document(&e, file) : status;
    lw_text_file_free(file);
    lw_spool_release(documents.spool);
    json_decref(e.warnings);
    return status;
}

static void refuse(server_exchange *exchange, lw_status status)
{
    server_fault fault = server_fault_of(status);
    if (status == LW_CANCELLED) {
        fault = (server_fault){503, SERVER_SHUTTING_DOWN, .message = "the server is shutting down"};
    } else if (status == LW_ERROR_FORMAT || status == LW_ERROR_UNSUPPORTED) {
        fault = (server_fault){UNREADABLE, "unreadable_document", .message = fault.message};
    }
    server_refuse(exchange, fault.status, fault.code, "%s", fault.message);
}

static ssize_t read_response(void *user, uint64_t position, char *out, size_t room)
{
    const server_submission *response = &((server_exchange *)user)->submission;
    size_t bytes = lw_min(response->length - position, room);
    memcpy(out, response->body + position, bytes);
    return (ssize_t)bytes;
}

enum MHD_Result server_read_document(server_exchange *exchange)
{
    server *running = exchange->server;
    server_connections_note(&running->connections, exchange->connection, SERVER_SERVED);
    server_stop_clock(exchange);
    if (running->documents++ >= MOST_AT_ONCE) {
        server_refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS, SERVER_QUEUE_FULL,
                      "the server is reading %d documents already; try again", MOST_AT_ONCE);
    } else {
        lw_status status = extract(exchange);
        if (status != LW_OK) {
            refuse(exchange, status);
        }
    }
    running->documents--;
    server_start_clock(exchange);
    server_connections_note(&running->connections, exchange->connection, SERVER_TALKING);

    /* Bytes may have been sent ahead, so an error goes the same way as a text. */
    server_submission *response = &exchange->submission;
    if (exchange->fault.status != 0) {
        drop_body(exchange);
        response->body = response->dialect->on_error(&exchange->fault, false);
        response->length = response->body ? strlen(response->body) : 0;
    }
    unsigned status = exchange->fault.status != 0 ? exchange->fault.status : MHD_HTTP_OK;
    return response->body
               ? server_send_read(exchange, status, SERVER_JSON_TYPE, response->length, read_response)
               : MHD_NO;
}
