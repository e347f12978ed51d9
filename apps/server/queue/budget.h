/* The memory for the bodies of all requests, and for all that those become: JSON, renderings and tokens. */
#ifndef LW_SERVER_BUDGET_H
#define LW_SERVER_BUDGET_H

#include <stdatomic.h>

#include "server/api/event.h"

enum {
    SERVER_SMALL_BODY = 1 << 20,
    /* A body of ordinary text never takes more than so many times its size. */
    SERVER_TEXT_GROWTH = 4
};

typedef struct server_budget {
    uint64_t limit;
    atomic_uint_least64_t used;
} server_budget;

/* One request's share. Set the budget, and zero the rest. */
typedef struct server_claim {
    server_budget *budget;
    size_t body_bytes;
    size_t reserved; /* is charged even while it holds less, so that it is not refused half-way */
    size_t charged;
    size_t most_held; /* since freed pages were last returned */
} server_claim;

/* Each gives a fault with a status of 0 if there is room. Holding less is never refused. */
server_fault server_claim_hold(server_claim *claim, size_t bytes);

/* Whether such a claim, which is charged nothing yet, would get its reserve now. */
server_fault server_claim_foresee(server_claim claim);

/* From now on it is charged only what it holds. */
void server_claim_settle(server_claim *claim, size_t bytes);

#endif
