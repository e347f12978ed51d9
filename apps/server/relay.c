/* Passes what a job writes on to its client, and notices when that has left. */
#include <poll.h>
#include <stdlib.h>

#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "server/dispatch.h"
#include "server/exchange.h"
#include "server/job.h"

enum {
    BLOCK_BYTES = 1 << 14
};

/* Comments tell of progress, and keep proxies and clients from giving up on a prompt that takes minutes. */
#define COMMENT_SECONDS 0.25

static bool has_left(const server_exchange *exchange)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    struct pollfd watch = {.fd = info->connect_fd, .events = POLLRDHUP};
    return poll(&watch, 1, 0) > 0;
}

/* A client that waits for us is not idle. */
static void stop_clock(const server_exchange *exchange)
{
    (void)MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
}

static void start_clock(const server_exchange *exchange)
{
    (void)MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                    exchange->service->settings.idle_seconds);
}

/* While a reply flows, only a fold is news. */
static void comment_if_due(server_exchange *exchange, const server_progress *progress)
{
    uint64_t beyond = progress->state.folded_tokens + progress->state.dropped_tokens;
    double now = lw_seconds();
    if (now - exchange->last_comment >= COMMENT_SECONDS &&
        (progress->phase != SERVER_GENERATING || beyond != exchange->beyond_shown)) {
        (void)server_outbox_comment(exchange->outbox, ": progress ", server_wire_progress(progress));
        exchange->last_comment = now;
        exchange->beyond_shown = beyond;
    }
}

/* Waits for something to send, or for the response to turn out to be a stream. False if the client leaves
 * first. */
static bool await(server_news *news, server_exchange *exchange, bool streams)
{
    stop_clock(exchange);
    bool is_ready = false;
    while (!is_ready && !has_left(exchange)) {
        *news = server_outbox_look(exchange->outbox);
        is_ready = news->status != 0 || (streams ? news->bytes > 0 : news->streams);
        if (streams && news->status == 0) {
            comment_if_due(exchange, &news->progress);
        }
    }
    start_clock(exchange);
    return is_ready;
}

static ssize_t read_events(void *user, uint64_t position, char *out, size_t room)
{
    (void)position;
    server_exchange *exchange = user;
    server_news news;
    if (!await(&news, exchange, true)) {
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    if (news.bytes == 0) {
        return news.is_cut_off ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    }
    size_t bytes = lw_min(news.bytes, room);
    server_outbox_take(out, exchange->outbox, bytes);
    return (ssize_t)bytes;
}

static enum MHD_Result send_whole(server_exchange *exchange, const server_news *news)
{
    char *text = news->bytes > 0 ? lw_alloc(news->bytes + 1, 1) : NULL;
    if (text) {
        server_outbox_take(text, exchange->outbox, news->bytes);
    }
    return server_send_text(exchange, news->status, "application/json", text);
}

static server_outbox *start(server_fault *fault, server_exchange *exchange, bool is_chat)
{
    char nothing[] = "";
    char *body = exchange->body;
    exchange->body = NULL;
    if (exchange->service->settings.governor) {
        return server_dispatch_start(fault, exchange->service, is_chat, body, exchange->length);
    }
    server_outbox *outbox =
        server_job_start(fault, exchange->service, is_chat, body ? body : nothing, exchange->length);
    free(body);
    return outbox;
}

enum MHD_Result server_relay(server_exchange *exchange, bool is_chat)
{
    server_fault fault;
    stop_clock(exchange);
    exchange->outbox = start(&fault, exchange, is_chat);
    start_clock(exchange);
    if (!exchange->outbox) {
        exchange->service->metrics.outcomes[fault.status]++;
        exchange->service->settings.log("refused %u: %s", fault.status, fault.message);
        return server_send_json(exchange, fault.status, server_wire_fault(fault));
    }
    server_news news = {.streams = server_outbox_streams(exchange->outbox)};
    if (!news.streams && !await(&news, exchange, false)) {
        return MHD_NO;
    }
    if (!news.streams) {
        return send_whole(exchange, &news);
    }
    exchange->last_comment = lw_seconds();
    return server_send(
        exchange, MHD_HTTP_OK, "text/event-stream; charset=utf-8",
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_events, exchange, NULL));
}
