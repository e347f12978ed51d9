/* All that is done to a stream to bring it to the end of a prompt: tokens, and cues between them. The state
 * at a position depends on nothing but the script up to there, so a digest of that can stand for it. */
#ifndef LW_SERVER_SCRIPT_H
#define LW_SERVER_SCRIPT_H

#include <longwave/stream.h>

#include "base/meter.h"
#include "server/tenant.h"

typedef enum server_cue_kind {
    SERVER_CUE_MARK = 1,   /* the text names a source */
    SERVER_CUE_RECALL = 2, /* the text is a question */
    SERVER_CUE_REPLY = 3,  /* the model's own words start, which teach no guide */
    SERVER_CUE_PROMPT = 4  /* and others' start again */
} server_cue_kind;

/* It comes just before the token at its position. */
typedef struct server_cue {
    server_cue_kind kind;
    size_t position;
    uint64_t first_line;
    char *text;
    size_t length;
} server_cue;

/* All zeros is an empty script. */
typedef struct server_script {
    lw_stream_options options; /* of the stream */
    size_t unpinned;           /* tokens of the system prompt that had no room among the pinned ones */
    bool starts_text;          /* the reply is a text of its own, and does not go on with the last words */

    server_tenant tenant;
    lw_meter *meter; /* is asked for all that the script, and composing it, take; or NULL */

    lw_token *tokens;
    size_t count;
    size_t capacity;
    server_cue *cues; /* in order */
    size_t cue_count;
    size_t cue_capacity;

    /* Where other requests are likely to part from this one. */
    size_t history_end;     /* of the messages before the last */
    size_t last_part_start; /* of the last message, if that has several sources */
    size_t question_end;    /* of the last message */
} server_script;

void server_script_free(server_script *script);

lw_status server_script_add(server_script *script, const lw_token *tokens, size_t count);

/* The same, as an lw_tokens_fn. */
lw_status server_script_take(void *script, const lw_token *tokens, size_t count);

/* Copies the text, and ends the copy with a NUL. */
lw_status server_script_cue(server_script *script, server_cue cue, const char *text);

enum {
    SERVER_DIGEST_BYTES = 32
};

/* Names a state: that after the tokens before a position, and the cues before those. */
typedef struct server_key {
    size_t position;
    uint8_t digest[SERVER_DIGEST_BYTES];
    uint8_t alias[SERVER_DIGEST_BYTES]; /* another by which the script finds the state, or the same */
} server_key;

/* Fills in the digests of keys whose positions rise, and are within the script. They are SHA-256, since one
 * client must not be able to make its text pass for another's. They cover the model, the settings and the
 * tenant too. */
lw_status server_script_digest(server_key *keys, size_t count, const server_script *script,
                               const lw_model *model);

#endif
