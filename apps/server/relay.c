/* Passes what a job writes on to its client, and notices when that has left. */
#include "base/machine.h"
#include "base/numbers.h"
#include "server/dispatch.h"
#include "server/exchange.h"
#include "server/job.h"

/* Comments tell of progress, and keep proxies and clients from giving up on a prompt that takes minutes. */
#define COMMENT_SECONDS 0.25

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
    while (!is_ready && !server_client_has_left(exchange, streams)) {
        *news = server_outbox_look(exchange->outbox);
        is_ready = news->status != 0 || (streams ? news->bytes > 0 : news->streams);
        if (streams && news->status == 0) {
            comment_if_due(exchange, &news->progress);
        }
    }
    start_clock(exchange);
    return is_ready;
}

static ssize_t read_body(void *user, uint64_t position, char *out, size_t room)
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

enum MHD_Result server_relay(server_exchange *exchange, bool is_chat)
{
    server *service = exchange->service;
    server_connections_note(&service->connections, exchange->connection, SERVER_SERVED);
    exchange->submission.is_chat = is_chat;
    server_fault fault;
    exchange->outbox = (service->settings.governor ? server_dispatch_start : server_job_start)(
        &fault, service, &exchange->submission);
    if (!exchange->outbox) {
        server_submission_free(&exchange->submission);
        service->metrics.outcomes[fault.status]++;
        service->settings.log("refused %u: %s", fault.status, fault.message);
        return server_send_json(exchange, fault.status, server_wire_fault(fault));
    }
    server_news news;
    if (!await(&news, exchange, false) || (!news.streams && news.bytes == 0)) {
        return MHD_NO;
    }
    if (!news.streams) {
        return server_send_read(exchange, news.status, "application/json", news.bytes, read_body);
    }
    exchange->last_comment = lw_seconds();
    return server_send_read(exchange, MHD_HTTP_OK, "text/event-stream; charset=utf-8", MHD_SIZE_UNKNOWN,
                            read_body);
}
