/* A request for a completion as it has arrived, on its way to a job or to a worker. */
#ifndef LW_SERVER_SUBMISSION_H
#define LW_SERVER_SUBMISSION_H

#include <stdlib.h>

#include "server/budget.h"
#include "server/cache/tenant.h"

typedef struct server_submission {
    bool is_chat;
    server_tenant tenant;
    char *body; /* with a NUL after it; NULL if it is empty */
    size_t length;
    server_claim claim;
} server_submission;

/* Leaves an empty one behind. */
static inline server_submission server_submission_take(server_submission *from)
{
    server_submission taken = *from;
    *from = (server_submission){.claim.budget = taken.claim.budget};
    return taken;
}

/* Once all that the body became has been freed too. */
static inline void server_submission_free(server_submission *submission)
{
    server_submission taken = server_submission_take(submission);
    free(taken.body);
    server_claim_settle(&taken.claim, 0);
}

#endif
