#include "server/queue/task.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"

static const server_fault shutting_down = {503, SERVER_SHUTTING_DOWN,
                                           .message = "the server is shutting down"};
static const server_fault full = {429, SERVER_QUEUE_FULL, .message = "the server's queue is full; try again"};
static const server_fault too_slow = {408, "client_too_slow",
                                      .message = "the client fell too far behind the reply"};

static server_fault fault_of_refusal(server_queue *queue)
{
    return server_queue_count(queue).closed ? shutting_down : full;
}

void server_submission_release(server_submission *submission, size_t kept)
{
    free(submission->body);
    submission->body = NULL;
    server_claim_settle(&submission->claim, kept);
}

static void free_task(server_task *task)
{
    server_submission_release(&task->submission, 0);
    server_queue_leave(&task->service->queue, &task->ticket);
    free(task);
}

static void *run(void *user)
{
    server_task *task = user;
    task->work(task);
    free_task(task);
    return NULL;
}

static lw_status start_thread(server_outbox **out, server_task *task)
{
    const server_submission *given = &task->submission;
    server_outbox *outbox = task->outbox = server_outbox_create(given->dialect, given->route);
    LW_TRY(outbox ? LW_OK : LW_ERROR_MEMORY);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, task);
    if (error != 0) {
        server_outbox_leave(outbox); /* for each side */
        server_outbox_leave(outbox);
        return LW_FAIL(LW_ERROR_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    pthread_detach(thread);
    *out = outbox;
    return LW_OK;
}

server_fault server_task_start(server_outbox **out, server_task wanted)
{
    server_queue *queue = &wanted.service->queue;
    bool takes_place = wanted.service->settings.governor || wanted.submission.length > SERVER_SMALL_BODY;
    server_task *task = lw_alloc(1, sizeof *task);
    if (task) {
        *task = wanted;
        task->arrived = lw_seconds();
    }
    if (!task || !server_queue_enter(queue, &task->ticket, takes_place)) {
        server_fault fault = task ? fault_of_refusal(queue) : server_fault_of(LW_ERROR_MEMORY);
        server_submission_release(&wanted.submission, 0);
        free(task);
        return fault;
    }
    lw_status status = start_thread(out, task);
    if (status != LW_OK) {
        free_task(task);
        return server_fault_of(status);
    }
    return (server_fault){0};
}

bool server_task_is_wanted(void *task)
{
    const server_task *self = task;
    return !self->service->breaking_off && !self->ticket.is_displaced &&
           server_outbox_reader(self->outbox) == SERVER_READER_THERE;
}

server_fault server_task_excuse(server_task *task)
{
    server_reader reader = server_outbox_reader(task->outbox);
    if (reader != SERVER_READER_THERE) {
        return reader == SERVER_READER_GONE
                   ? (server_fault){SERVER_STATUS_GONE, .message = "the client has left"}
                   : too_slow;
    }
    return fault_of_refusal(&task->service->queue);
}

void server_task_answer(server_task *task, server_event last, bool lingers)
{
    server_queue_finish(&task->service->queue, &task->ticket, lingers);
    if (server_outbox_post(task->outbox, &last) != LW_OK && last.kind == SERVER_EVENT_END) {
        last = (server_event){SERVER_EVENT_ERROR, .fault = server_fault_of(LW_ERROR_MEMORY)};
        (void)server_outbox_post(task->outbox, &last);
    }
    unsigned status = last.kind == SERVER_EVENT_END ? 200 : last.fault.status;
    task->service->outcomes[status % SERVER_STATUSES]++;
    server_outbox_close(task->outbox, status);
    server_outbox_leave(task->outbox);
}
