#include "server/faults.h"

#include "server/metrics.h"

static const server_fault shutting_down = {503, SERVER_SHUTTING_DOWN, NULL, "the server is shutting down"};

server_fault server_fault_of(lw_status status)
{
    if (status == LW_ERROR_MEMORY) {
        return (server_fault){503, "out_of_memory", NULL, lw_last_error()};
    }
    return (server_fault){status == LW_ERROR_ARGUMENT ? 400 : 500, NULL, NULL, lw_last_error()};
}

server_fault server_fault_of_refusal(server_queue *queue)
{
    static const server_fault full = {429, SERVER_QUEUE_FULL, NULL, "the server's queue is full; try again"};
    return server_queue_count(queue).closed ? shutting_down : full;
}

server_fault server_fault_of_leaving(server_outbox *outbox)
{
    static const server_fault too_slow = {408, "client_too_slow", NULL,
                                          "the client fell too far behind the reply"};
    server_reader reader = server_outbox_reader(outbox);
    if (reader == SERVER_READER_GONE) {
        return (server_fault){.status = SERVER_STATUS_GONE};
    }
    return reader == SERVER_READER_BEHIND ? too_slow : shutting_down;
}
