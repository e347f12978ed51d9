#include "server/queue/outbox.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "server/monitor.h"

enum {
    MOST_BACKLOG = 16 << 20 /* of a stream */
};

struct server_outbox {
    server_monitor monitor;
    const server_dialect *dialect;
    server_response response; /* the task's alone, so the lock does not guard it */
    unsigned sides;
    server_news news; /* which only the task's side changes, but for the bytes */
    bool is_seen_to_stream;
    bool overflowed;

    char *text;
    size_t taken; /* the bytes that are ready follow these */
    size_t capacity;
};

server_outbox *server_outbox_create(const server_dialect *dialect, const server_route *route)
{
    server_outbox *outbox = lw_alloc(1, sizeof *outbox);
    if (outbox) {
        *outbox = (server_outbox){SERVER_MONITOR_INIT, dialect, {.route = route}, .sides = 2};
    }
    return outbox;
}

void server_outbox_leave(server_outbox *outbox)
{
    server_lock(&outbox->monitor);
    bool is_last = --outbox->sides == 0;
    server_unlock(&outbox->monitor);
    if (is_last) {
        free(outbox->text);
        free(outbox);
    }
}

/* Needs the lock. */
static lw_status append(server_outbox *outbox, const char *text, size_t length)
{
    size_t ready = outbox->news.bytes;
    if (outbox->taken > ready) {
        memcpy(outbox->text, outbox->text + outbox->taken, ready);
        outbox->taken = 0;
    }
    LW_TRY(LW_RESERVE(outbox->text, outbox->capacity, outbox->taken + ready + length));
    memcpy(outbox->text + outbox->taken + ready, text, length);
    outbox->news.bytes += length;
    return LW_OK;
}

lw_status server_outbox_post(server_outbox *outbox, const server_event *event)
{
    if (event->kind == SERVER_EVENT_START) {
        outbox->response.heading = event->heading;
        if (event->heading.streams) {
            server_outbox_begin_stream(outbox);
        }
    }
    bool is_error = event->kind == SERVER_EVENT_ERROR;
    char *text = is_error ? outbox->dialect->on_error(&event->fault, outbox->news.streams)
                          : outbox->dialect->on_event(&outbox->response, event);
    if (!text) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the response");
    }
    server_lock(&outbox->monitor);
    lw_status status = outbox->news.has_end ? LW_OK : append(outbox, text, strlen(text));
    outbox->news.has_end |= status == LW_OK && (is_error || event->kind == SERVER_EVENT_END);
    server_unlock(&outbox->monitor);
    if (*text) { /* only now, or the reader would wake just to wait for the lock */
        server_notify(&outbox->monitor);
    }
    free(text);
    return status;
}

lw_status server_outbox_note(server_outbox *outbox, const char *text, json_t *state)
{
    return server_outbox_post(
        outbox, &(server_event){SERVER_EVENT_NOTE, .text = {text, strlen(text)}, .state = state});
}

server_reader server_outbox_reader(server_outbox *outbox)
{
    server_lock(&outbox->monitor);
    outbox->overflowed |= outbox->news.streams && outbox->news.bytes >= MOST_BACKLOG;
    server_reader reader = outbox->overflowed ? SERVER_READER_BEHIND : SERVER_READER_THERE;
    reader = outbox->sides == 2 ? reader : SERVER_READER_GONE;
    server_unlock(&outbox->monitor);
    return reader;
}

void server_outbox_begin_stream(server_outbox *outbox)
{
    server_lock(&outbox->monitor);
    outbox->news.streams = true;
    server_notify(&outbox->monitor);
    server_unlock(&outbox->monitor);
}

bool server_outbox_streams(const server_outbox *outbox)
{
    return outbox->news.streams;
}

void server_outbox_show(server_outbox *outbox, const server_progress *progress)
{
    server_lock(&outbox->monitor);
    outbox->news.progress = *progress;
    server_unlock(&outbox->monitor);
}

void server_outbox_close(server_outbox *outbox, unsigned status)
{
    json_decref(outbox->response.gathered);
    server_blocks_free(&outbox->response.blocks);
    server_lock(&outbox->monitor);
    outbox->news.status = status;
    server_notify(&outbox->monitor);
    server_unlock(&outbox->monitor);
}

server_news server_outbox_look(server_outbox *outbox)
{
    server_lock(&outbox->monitor);
    bool has_news = outbox->news.streams && (outbox->news.bytes > 0 || !outbox->is_seen_to_stream);
    if (outbox->news.status == 0 && !has_news) {
        server_wait(&outbox->monitor, SERVER_GLANCE_SECONDS);
    }
    server_news news = outbox->news;
    outbox->is_seen_to_stream = news.streams;
    server_unlock(&outbox->monitor);
    return news;
}

void server_outbox_take(char *out, server_outbox *outbox, size_t bytes)
{
    server_lock(&outbox->monitor);
    memcpy(out, outbox->text + outbox->taken, bytes);
    outbox->taken += bytes;
    outbox->news.bytes -= bytes;
    server_unlock(&outbox->monitor);
}
