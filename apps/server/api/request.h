/* A request for a completion, checked, and in no dialect. */
#ifndef LW_SERVER_REQUEST_H
#define LW_SERVER_REQUEST_H

#include "chat/prompt.h"
#include "formats/json.h"
#include "server/api/event.h"
#include "stream/sampling/stops.h"

enum {
    SERVER_MOST_ALTERNATIVES = 20
};

/* It points into itself and its JSON, so it must not move. */
typedef struct server_request {
    size_t vocabulary; /* tokens that it may name */
    lw_meter *meter;   /* or NULL */
    size_t body_bytes;
    lw_json json;
    char param[96]; /* the parameter that a failure is about, or "" */

    lw_chat_message *messages; /* NULL unless it is a chat */
    size_t message_count;
    lw_chat_part *parts; /* of the messages, or else one for each raw prompt */
    size_t prompt_count; /* 1 in a chat */
    lw_token *tokens;    /* of the parts */
    char *texts;         /* of the parts and their sources, unless they are in the JSON */

    lw_sampling sampling;
    lw_bias *biases;
    uint64_t seed;
    uint64_t max_tokens;
    const char *stops[LW_MAX_STOPS];
    size_t stop_count;
    size_t choices; /* for each prompt */

    bool is_whole; /* the question is put to all of the text */
    bool echo;     /* a choice's text starts with its raw prompt */
    bool logprobs;
    size_t alternatives;
    server_heading heading;
} server_request;

/* Fills a request from its JSON. A parameter that could change the answer and is not supported gives
 * LW_ERROR_UNSUPPORTED. After a success, `param` names the one that the prompts come from. */
typedef lw_status (*server_parse_fn)(server_request *request);

/* Set `vocabulary`, `meter` and the default `sampling`, `seed` and `max_tokens`, and zero the rest. The body
 * ends with a NUL, and is freed as soon as it can be. Free the request whether or not this succeeds. */
lw_status server_request_parse(server_request *request, server_parse_fn parse, char *body, size_t length);
void server_request_free(server_request *request);

/* Zeroed room on the meter, for one of the request's arrays. `pointer` is the address of that. */
lw_status server_request_allocate(server_request *request, void *pointer, size_t count, size_t item_bytes);

/* Each fills a prompt as lw_prompt_compose_chat() does. The second is of the next turn of a chat, and is good
 * up to its `history_end`. */
lw_status server_request_compose(lw_prompt *prompt, const server_request *request, const lw_chat_setup *setup,
                                 size_t index);
lw_status server_request_compose_sequel(lw_prompt *prompt, const server_request *request,
                                        const lw_chat_setup *setup, lw_string reply);

#endif
