#include "server/engine/batcher.h"

#include <stdio.h>

#include "base/error.h"
#include "base/machine.h"
#include "model/backend.h"
#include "stream/stream.h"

enum {
    /* Tokens of prompts in a step that also generates. More would read faster, and make replies stutter. */
    SHARED_PREFILL_ROWS = 32
};

/* Sampling takes well under a millisecond. One that comes later than this joins the next step. */
#define PATIENCE_SECONDS 0.01

typedef struct server_order {
    lw_feed feed; /* what is left */
    server_work work;
    lw_status status;
    char message[LW_ERROR_BYTES];
    bool done;
    TAILQ_ENTRY(server_order) line;
} server_order;

typedef struct batch {
    server_order *orders[SERVER_MOST_SLOTS];
    lw_feed feeds[SERVER_MOST_SLOTS];
    size_t count;
} batch;

void server_batcher_init(server_batcher *batcher)
{
    *batcher = (server_batcher){.monitor = SERVER_MONITOR_INIT};
    TAILQ_INIT(&batcher->orders);
}

/* Each kind of prefill may have the rows that the other leaves of its half. */
static void share_rows(size_t rows[SERVER_WORKS], const server_batcher *batcher)
{
    size_t wanted[SERVER_WORKS] = {0};
    for (const server_order *order = TAILQ_FIRST(&batcher->orders); order; order = TAILQ_NEXT(order, line)) {
        wanted[order->work] += order->feed.count;
    }
    size_t prompt_rows = wanted[SERVER_DECODE] > 0 ? SHARED_PREFILL_ROWS : LW_STEP_ROWS;
    rows[SERVER_SHORT_PREFILL] = prompt_rows - lw_min(wanted[SERVER_LONG_PREFILL], prompt_rows / 2);
    rows[SERVER_LONG_PREFILL] = prompt_rows - lw_min(wanted[SERVER_SHORT_PREFILL], prompt_rows / 2);
    rows[SERVER_DECODE] = wanted[SERVER_DECODE];
}

static void gather(batch *b, server_batcher *batcher)
{
    size_t rows[SERVER_WORKS];
    share_rows(rows, batcher);
    b->count = 0;
    for (server_order *order = TAILQ_FIRST(&batcher->orders); order; order = TAILQ_NEXT(order, line)) {
        lw_feed feed = order->feed;
        feed.count = lw_min(feed.count, rows[order->work]);
        rows[order->work] -= feed.count;
        if (feed.count > 0) {
            b->orders[b->count] = order;
            b->feeds[b->count++] = feed;
        }
    }
}

/* One stream's failure must not become another's. A batch is one step, so after any failure but a numeric one
 * nothing has been fed. */
static void run(const batch *b)
{
    lw_status of_all = lw_stream_feed_batch(b->feeds, b->count, NULL, NULL);
    for (size_t i = 0; i < b->count && of_all != LW_OK; i++) {
        server_order *order = b->orders[i];
        if (of_all != LW_ERROR_NUMERIC) {
            order->status = lw_stream_feed_batch(&b->feeds[i], 1, NULL, NULL);
        } else if (!lw_stream_logits(order->feed.stream)) {
            order->status = of_all;
        }
        (void)snprintf(order->message, sizeof order->message, "%s", lw_last_error());
    }
}

/* A prompt that has had its share goes to the back. */
static void account(server_batcher *batcher, const batch *b)
{
    for (size_t i = 0; i < b->count; i++) {
        server_order *order = b->orders[i];
        order->feed.tokens += b->feeds[i].count;
        if (order->feed.logits) {
            order->feed.logits += b->feeds[i].count * order->feed.stream->model->config.vocab;
        }
        order->feed.count -= b->feeds[i].count;
        order->done = order->feed.count == 0 || order->status != LW_OK;
        batcher->ordered -= order->work == SERVER_DECODE;
        TAILQ_REMOVE(&batcher->orders, order, line);
        if (!order->done) {
            TAILQ_INSERT_TAIL(&batcher->orders, order, line);
        }
    }
}

static void step(server_batcher *batcher)
{
    batch b;
    gather(&b, batcher);
    batcher->stepping = true;
    server_unlock(&batcher->monitor);
    run(&b);
    server_lock(&batcher->monitor);
    account(batcher, &b);
    batcher->steps++;
    batcher->stepping = false;
    batcher->deadline = lw_seconds() + PATIENCE_SECONDS;
    server_notify(&batcher->monitor);
}

lw_status server_batcher_feed(server_batcher *batcher, lw_feed feed, server_work work)
{
    server_order order = {.feed = feed, .work = work};
    server_lock(&batcher->monitor);
    TAILQ_INSERT_TAIL(&batcher->orders, &order, line);
    batcher->ordered += work == SERVER_DECODE;
    while (!order.done) {
        double left = batcher->deadline - lw_seconds();
        if (batcher->stepping) {
            server_wait(&batcher->monitor, 1);
        } else if (batcher->ordered < batcher->replies && left > 0) {
            server_wait(&batcher->monitor, left);
        } else {
            step(batcher);
        }
    }
    server_unlock(&batcher->monitor);
    return order.status == LW_OK ? LW_OK : LW_FAIL(order.status, "%s", order.message);
}

void server_batcher_begin_reply(server_batcher *batcher)
{
    server_lock(&batcher->monitor);
    batcher->replies++;
    server_unlock(&batcher->monitor);
}

void server_batcher_end_reply(server_batcher *batcher)
{
    server_lock(&batcher->monitor);
    batcher->replies--;
    server_notify(&batcher->monitor);
    server_unlock(&batcher->monitor);
}
