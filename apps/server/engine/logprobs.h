/* The log probabilities of a reply's tokens, by the model's own logits: before temperature, penalties and
 * biases. A token's entry is held back for as long as its text is, since that may turn out to be a stop. */
#ifndef LW_SERVER_LOGPROBS_H
#define LW_SERVER_LOGPROBS_H

#include "server/api/request.h"

typedef struct server_logprobs {
    const server_request *request;
    const lw_tokenizer *tokenizer;
    lw_decoder *decoder;
    size_t bytes;      /* of the text so far */
    size_t characters; /* the same, and the prompt's */
    json_t *held;      /* pairs of a token's offset in bytes, and its entry */
} server_logprobs;

/* Those of a prompt that is echoed. */
typedef struct server_scores {
    const server_request *request;
    const lw_tokenizer *tokenizer;
    json_t *tokens; /* for each, its pairs as an event has them */
} server_scores;

/* `logits` is NULL for the first token. */
lw_status server_scores_add(server_scores *scores, lw_token token, const float *logits);

/* `prompt` is NULL in a chat. Close whether or not this succeeds. */
lw_status server_logprobs_open(server_logprobs *out, const server_request *request,
                               const lw_tokenizer *tokenizer, const lw_chat_part *prompt);
void server_logprobs_close(server_logprobs *logprobs);

/* Puts the scores of the prompt's tokens first. */
lw_status server_logprobs_echo(server_logprobs *logprobs, const server_scores *scores,
                               const lw_token *tokens);

lw_status server_logprobs_add(server_logprobs *logprobs, lw_token token, const float *logits);

/* Those of the held tokens that start before this byte of the reply, as an event has them. */
lw_status server_logprobs_release(json_t **out, server_logprobs *logprobs, size_t before);

#endif
