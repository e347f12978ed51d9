/* What passes between a governor's server and a worker's, beside the client's request and its response.
 *
 * A worker is told the response's name and seed, its tenant, and the tokens that earlier workers generated
 * for it. It reads those as a prompt, and sends the response from its start; the governor passes on only what
 * is new. */
#ifndef LW_SERVER_ERRAND_H
#define LW_SERVER_ERRAND_H

#include "server/cache/tenant.h"

/* The request's body is followed by the tokens, and then by this. */
typedef struct server_errand {
    uint64_t random[3]; /* the seed, unless the request has one; and the name */
    int64_t created;
    server_tenant tenant;
    uint64_t token_count;
} server_errand;

typedef struct server_said {
    uint32_t choice;
    lw_token token;
} server_said;

enum {
    /* Beyond these, a reply is generated again rather than read. */
    SERVER_MOST_SAID = 1 << 20,
    SERVER_ERRAND_BYTES = sizeof(server_errand) + SERVER_MOST_SAID * sizeof(server_said)
};

/* In a stream of events, this comment comes before each token's text: ": said [CHOICE,TOKEN]". */
#define SERVER_SAID_COMMENT ": said "

/* A worker whose firewall has tripped, or whose device has failed, starts its error with the packet
 * rectifier's marker. It cannot be trusted again. */
#define SERVER_FAULT_KEY "fault_marker"
#define SERVER_FAULT_MARKER (-99.0)

/* A new one, with no tokens. */
lw_status server_errand_draw(server_errand *out, server_tenant tenant);

/* Takes it and its tokens off the end of a body, which then ends with a NUL. The tokens are to be freed. */
lw_status server_errand_take(server_errand *out, server_said **tokens, char *body, size_t *length);

#endif
