/* Passes what a task posts on to its client, and notices when that has left. */
#include "base/machine.h"
#include "base/numbers.h"
#include "server/engine/job.h"
#include "server/http/exchange.h"

/* Comments tell of progress, and keep proxies and clients from giving up on a prompt that takes minutes. */
#define COMMENT_SECONDS 0.25

void server_stop_clock(const server_exchange *exchange)
{
    (void)MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
}

void server_start_clock(const server_exchange *exchange)
{
    (void)MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                    exchange->settings->idle_seconds);
}

/* While a reply flows, only a fold is news. */
static void comment_if_due(server_exchange *exchange, const server_progress *progress)
{
    uint64_t beyond = progress->state.folded_tokens + progress->state.dropped_tokens;
    double now = lw_seconds();
    if (now - exchange->last_comment >= COMMENT_SECONDS &&
        (progress->phase != SERVER_GENERATING || beyond != exchange->beyond_shown)) {
        json_t *state = server_describe_progress(progress);
        (void)server_outbox_note(exchange->outbox, "progress", state);
        json_decref(state);
        exchange->last_comment = now;
        exchange->beyond_shown = beyond;
    }
}

/* Waits for something to send, or for the response to turn out to be a stream. False if the client leaves
 * first. */
static bool await(server_news *news, server_exchange *exchange, bool streams)
{
    server_stop_clock(exchange);
    bool is_ready = false;
    while (!is_ready && !server_client_has_left(exchange, streams)) {
        *news = server_outbox_look(exchange->outbox);
        is_ready = news->status != 0 || (streams ? news->bytes > 0 : news->streams);
        if (streams && news->status == 0) {
            comment_if_due(exchange, &news->progress);
        }
    }
    server_start_clock(exchange);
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
        return news.has_end ? MHD_CONTENT_READER_END_OF_STREAM : MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t bytes = lw_min(news.bytes, room);
    server_outbox_take(out, exchange->outbox, bytes);
    return (ssize_t)bytes;
}

static server_fault start_task(server_exchange *exchange)
{
    server *running = exchange->server;
    if (server_models_have_stalled(&running->models)) {
        return (server_fault){503, SERVER_STALLED, .message = "a step of the model hangs"};
    }
    server_task task = {&running->service, server_job_work, &running->models,
                        .submission = exchange->submission};
    if (exchange->settings->governor) {
        task.work = server_proxy_work;
        task.user = &running->proxy;
    }
    exchange->submission.body = NULL;
    exchange->submission.claim = (server_claim){.budget = &running->service.budget};
    return server_task_start(&exchange->outbox, task);
}

enum MHD_Result server_relay(server_exchange *exchange)
{
    server_connections_note(&exchange->server->connections, exchange->connection, SERVER_SERVED);
    exchange->fault = start_task(exchange);
    if (exchange->fault.status != 0) {
        server_submission_release(&exchange->submission, 0);
        exchange->settings->log("refused %u: %s", exchange->fault.status, exchange->fault.message);
        return server_send_fault(exchange);
    }
    server_news news;
    if (!await(&news, exchange, false) || (!news.streams && !news.has_end)) {
        return MHD_NO;
    }
    if (!news.streams) {
        return server_send_read(exchange, news.status, SERVER_JSON_TYPE, news.bytes, read_body);
    }
    exchange->last_comment = lw_seconds();
    return server_send_read(exchange, MHD_HTTP_OK, exchange->submission.dialect->content_type,
                            MHD_SIZE_UNKNOWN, read_body);
}
