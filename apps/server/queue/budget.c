#include "server/queue/budget.h"

#include <malloc.h>

#include "base/numbers.h"

enum {
    TINY_BODY = 64 << 10,
    LEAST_WORTH_RETURNING = 2 << 20
};

/* Each size of request leaves some room that only smaller ones may take. */
static uint64_t ceiling_of(const server_claim *claim)
{
    uint64_t limit = claim->budget->limit;
    if (claim->body_bytes > SERVER_SMALL_BODY) {
        return limit - limit / 8;
    }
    return claim->body_bytes > TINY_BODY ? limit - limit / 32 : limit;
}

static server_fault judge(const server_claim *claim, size_t wanted, uint64_t used)
{
    if (wanted <= claim->charged || used - claim->charged + wanted <= ceiling_of(claim)) {
        return (server_fault){0};
    }
    if (wanted > ceiling_of(claim)) {
        return (server_fault){
            413, "body_too_large",
            .message = "the request needs more memory than one may have; --request-memory allows more"};
    }
    return (server_fault){429, SERVER_QUEUE_FULL,
                          .message = "other requests have the memory that this one needs; try again"};
}

/* glibc keeps small blocks once they are freed, and parsed JSON is made of those. */
static void return_pages(server_claim *claim, size_t held)
{
    claim->most_held = lw_max(claim->most_held, held);
    if (claim->most_held - held >= LEAST_WORTH_RETURNING) {
        claim->most_held = held;
#ifdef __GLIBC__
        (void)malloc_trim(0);
#endif
    }
}

server_fault server_claim_hold(server_claim *claim, size_t bytes)
{
    size_t wanted = lw_max(bytes, claim->reserved);
    uint64_t used = claim->budget->used;
    while (wanted != claim->charged) {
        server_fault fault = judge(claim, wanted, used);
        if (fault.status != 0) {
            return fault;
        }
        if (atomic_compare_exchange_weak(&claim->budget->used, &used, used - claim->charged + wanted)) {
            claim->charged = wanted;
        }
    }
    return_pages(claim, bytes);
    return (server_fault){0};
}

server_fault server_claim_foresee(server_claim claim)
{
    return judge(&claim, claim.reserved, claim.budget->used);
}

void server_claim_settle(server_claim *claim, size_t bytes)
{
    claim->reserved = 0;
    (void)server_claim_hold(claim, lw_min(bytes, claim->charged));
}
