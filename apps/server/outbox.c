#include "server/outbox.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "formats/json_text.h"
#include "server/monitor.h"

enum {
    MOST_BACKLOG = 16 << 20, /* of events */
    LOGPROB_DIGITS = 9       /* all that a float has */
};

struct server_outbox {
    server_monitor monitor;
    bool streams;
    bool is_seen_to_stream;
    bool overflowed;
    bool lacks_last; /* the job's latest words could not be added */
    unsigned sides;
    unsigned status;
    server_progress progress;

    char *text;
    size_t taken;
    size_t length;
    size_t capacity;
};

server_outbox *server_outbox_create(void)
{
    server_outbox *outbox = lw_alloc(1, sizeof *outbox);
    if (outbox) {
        *outbox = (server_outbox){SERVER_MONITOR_INIT, .sides = 2};
    }
    return outbox;
}

bool server_outbox_streams(server_outbox *outbox)
{
    server_lock(&outbox->monitor);
    bool streams = outbox->streams;
    server_unlock(&outbox->monitor);
    return streams;
}

void server_outbox_begin_stream(server_outbox *outbox)
{
    server_lock(&outbox->monitor);
    outbox->streams = true;
    server_notify(&outbox->monitor);
    server_unlock(&outbox->monitor);
}

lw_status server_outbox_fill(server_outbox *outbox, void *(*job)(void *user), void *user)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, job, user);
    if (error != 0) {
        free(outbox);
        return LW_FAIL(LW_ERROR_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    pthread_detach(thread);
    return LW_OK;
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

server_reader server_outbox_reader(server_outbox *outbox)
{
    server_lock(&outbox->monitor);
    outbox->overflowed |= outbox->length - outbox->taken >= MOST_BACKLOG;
    server_reader reader = outbox->overflowed ? SERVER_READER_BEHIND : SERVER_READER_THERE;
    reader = outbox->sides == 2 ? reader : SERVER_READER_GONE;
    server_unlock(&outbox->monitor);
    return reader;
}

static bool make_room(server_outbox *outbox, size_t more)
{
    if (outbox->length + more <= outbox->capacity) {
        return true;
    }
    size_t waiting = outbox->length - outbox->taken;
    size_t capacity = 2 * waiting + more + 4096;
    char *text = lw_alloc(capacity, 1);
    if (!text) {
        return false;
    }
    if (outbox->text) {
        memcpy(text, outbox->text + outbox->taken, waiting);
    }
    free(outbox->text);
    outbox->text = text;
    outbox->taken = 0;
    outbox->length = waiting;
    outbox->capacity = capacity;
    return true;
}

/* Needs the lock. */
static bool append(server_outbox *outbox, const char *text, size_t length)
{
    if (!make_room(outbox, length)) {
        return false;
    }
    memcpy(outbox->text + outbox->length, text, length);
    outbox->length += length;
    return true;
}

static lw_status add_text(server_outbox *outbox, const char *text, size_t length, bool is_jobs)
{
    server_lock(&outbox->monitor);
    bool added = text && outbox->status == 0 && append(outbox, text, length);
    outbox->lacks_last = is_jobs ? !added : outbox->lacks_last;
    server_unlock(&outbox->monitor);
    if (is_jobs) { /* only now, or the reader would wake just to wait for the lock */
        server_notify(&outbox->monitor);
    }
    return added ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the response");
}

static lw_status add_json(server_outbox *outbox, const char *before, json_t *value, bool is_jobs)
{
    char *json = lw_json_to_text(value, JSON_COMPACT | JSON_REAL_PRECISION(LOGPROB_DIGITS));
    char *text = json ? lw_format("%s%s\n%s", before, json, outbox->streams ? "\n" : "") : NULL;
    json_decref(value);
    free(json);
    lw_status status = add_text(outbox, text, text ? strlen(text) : 0, is_jobs);
    free(text);
    return status;
}

lw_status server_outbox_pass(server_outbox *outbox, const char *text, size_t length)
{
    return add_text(outbox, text, length, true);
}

lw_status server_outbox_post(server_outbox *outbox, json_t *value)
{
    return add_json(outbox, outbox->streams ? "data: " : "", value, true);
}

lw_status server_outbox_comment(server_outbox *outbox, const char *opening, json_t *value)
{
    return add_json(outbox, opening, value, false);
}

void server_outbox_show(server_outbox *outbox, const server_progress *progress)
{
    server_lock(&outbox->monitor);
    outbox->progress = *progress;
    server_unlock(&outbox->monitor);
}

void server_outbox_close(server_outbox *outbox, unsigned status)
{
    server_lock(&outbox->monitor);
    if (outbox->streams && status == 200) {
        static const char done[] = "data: [DONE]\n\n";
        outbox->lacks_last = !append(outbox, done, strlen(done));
    }
    outbox->status = status;
    server_notify(&outbox->monitor);
    server_unlock(&outbox->monitor);
}

server_news server_outbox_look(server_outbox *outbox)
{
    server_lock(&outbox->monitor);
    bool has_news = outbox->streams && (outbox->taken < outbox->length || !outbox->is_seen_to_stream);
    if (outbox->status == 0 && !has_news) {
        server_wait(&outbox->monitor, SERVER_GLANCE_SECONDS);
    }
    outbox->is_seen_to_stream = outbox->streams;
    server_news news = {outbox->length - outbox->taken, outbox->status, outbox->progress, outbox->streams,
                        outbox->lacks_last};
    server_unlock(&outbox->monitor);
    return news;
}

void server_outbox_take(char *out, server_outbox *outbox, size_t bytes)
{
    server_lock(&outbox->monitor);
    memcpy(out, outbox->text + outbox->taken, bytes);
    outbox->taken += bytes;
    server_unlock(&outbox->monitor);
}
