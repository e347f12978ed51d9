/* The names of states. The state at a position depends on nothing but the prompt's events up to there, so a
 * digest of those can stand for it. */
#ifndef LW_SERVER_KEY_H
#define LW_SERVER_KEY_H

#include "chat/prompt.h"
#include "server/cache/tenant.h"

enum {
    SERVER_DIGEST_BYTES = 32
};

/* Names the state after the tokens before a position, and the events before those. */
typedef struct server_key {
    size_t position;
    uint8_t digest[SERVER_DIGEST_BYTES];
    uint8_t alias[SERVER_DIGEST_BYTES]; /* another by which the prompt finds the state, or the same */
} server_key;

/* Fills in the digests of keys whose positions rise, and are within the prompt. They are SHA-256, since one
 * client must not be able to make its text pass for another's. They cover the model, the settings and the
 * tenant too. */
lw_status server_keys_digest(server_key *keys, size_t count, const lw_prompt *prompt,
                             const server_tenant *tenant, const lw_model *model);

#endif
