/* The errors that a request may end with, whoever does its work. */
#ifndef LW_SERVER_FAULTS_H
#define LW_SERVER_FAULTS_H

#include "server/queue.h"
#include "server/wire.h"

#define SERVER_SHUTTING_DOWN "shutting_down"
#define SERVER_QUEUE_FULL "queue_full"
#define SERVER_STALLED "stalled"

/* For a failure that has set the message. */
server_fault server_fault_of(lw_status status);

/* For a request that has no place in the queue. */
server_fault server_fault_of_refusal(server_queue *queue);

/* For work that was no longer wanted. Its status is SERVER_STATUS_GONE if nobody is there to hear it. */
server_fault server_fault_of_leaving(server_outbox *outbox);

#endif
