/* What passes between a governor's server and a worker's. The worker gets the client's body, and with it what
 * it needs to resume the response: its name and seed, its tenant, and the tokens that earlier workers
 * generated. It reads those as a prompt, and sends all the response's events from the start, one on each
 * line.
 */
#ifndef LW_SERVER_PROTOCOL_H
#define LW_SERVER_PROTOCOL_H

#include "server/api/dialect.h"
#include "server/cache/tenant.h"

/* The request's body is followed by the tokens, and then by this. */
typedef struct server_resume {
    uint64_t random[3]; /* the seed, unless the request has one; and the name */
    int64_t created;
    server_tenant tenant;
    uint64_t token_count;
} server_resume;

typedef struct server_choice_token {
    uint32_t choice;
    lw_token token;
} server_choice_token;

enum {
    /* Beyond these, a reply is generated again rather than read. */
    SERVER_MOST_RESUMED = 1 << 20,
    SERVER_RESUME_BYTES = sizeof(server_resume) + SERVER_MOST_RESUMED * sizeof(server_choice_token)
};

/* A new one, with no tokens. */
lw_status server_resume_draw(server_resume *out, server_tenant tenant);

/* Takes it and its tokens off the end of a body, which then ends with a NUL. The tokens are to be freed. */
lw_status server_resume_take(server_resume *out, server_choice_token **tokens, char *body, size_t *length);

/* A worker answers in this, whichever dialect's route it was asked on. */
extern const server_dialect server_worker_dialect;

/* Reads one of its lines. The event points into `owner`, which is to be released whether or not this
 * succeeds.
 */
lw_status server_event_read(server_event *out, json_t **owner, const char *line, size_t length);

#endif
