/* A request for a completion, checked, and in no dialect. */
#ifndef LW_SERVER_REQUEST_H
#define LW_SERVER_REQUEST_H

#include "chat/prompt.h"
#include "formats/json.h"
#include "server/api/event.h"
#include "stream/sampling/stops.h"

enum {
    SERVER_MOST_ALTERNATIVES = 20,
    SERVER_MOST_CHOICES = 128, /* over all the prompts */
    SERVER_MOST_LOGPROBS =
        1 << 17 /* that are held at once: of prompts, or in a response that is not streamed */
};

/* All but the first are answered without the queue. */
typedef enum server_purpose {
    SERVER_COMPLETES,
    SERVER_COUNTS_TOKENS, /* of its prompt */
    SERVER_TOKENIZES,     /* the text of its one part, or the reverse for tokens */
    SERVER_LOADS          /* its model */
} server_purpose;

/* It points into itself and its JSON, so it must not move. */
typedef struct server_request {
    size_t vocabulary; /* tokens that it may name */
    lw_meter *meter;   /* or NULL */
    /* Sets `vocabulary`, the default `sampling` and the heading's model, for a name that may be NULL. Or
     * NULL. */
    lw_status (*choose_model)(void *user, const char *name);
    void *user;
    server_purpose purpose;
    size_t body_bytes;
    lw_json json;
    char param[96]; /* the parameter that a failure is about, or "" */

    lw_chat_message *messages; /* NULL unless it is a chat */
    size_t message_count;
    lw_chat_part *parts; /* of the messages, or else one for each raw prompt */
    size_t prompt_count; /* 1 in a chat */
    lw_token *tokens;    /* of the parts */
    char *texts;         /* of the parts and their sources, unless they are in the JSON */

    lw_tools tools;
    lw_schema *schema; /* or NULL */
    lw_thinking thinking;
    json_t *variables; /* for the template; or NULL */
    json_t *warnings;  /* a list, or NULL */

    lw_sampling sampling;
    lw_bias *biases;
    uint64_t seed;
    uint64_t max_tokens;
    const char *stops[LW_MAX_STOPS];
    size_t stop_count;
    size_t choices; /* for each prompt */

    bool is_whole; /* the question is put to all of the text */
    bool echo;     /* a choice's text starts with its raw prompt */
    bool adds_bos; /* to what it tokenizes */
    bool logprobs;
    size_t alternatives;
    server_heading heading;
} server_request;

/* Fills a request from its JSON. A parameter that asks for what is not offered gives
 * LW_ERROR_UNSUPPORTED, and an unknown one a warning. After a success, `param` names the one that the prompts
 * come from. */
typedef lw_status (*server_parse_fn)(server_request *request);

/* Set the members before `purpose`, and the default `sampling`, `seed`, `max_tokens` and `thinking`. The body
 * ends with a NUL, and is freed as soon as it can be. Free the request whether or not this succeeds. */
lw_status server_request_parse(server_request *request, server_parse_fn parse, char *body, size_t length);
void server_request_free(server_request *request);

lw_status server_request_warn(server_request *request, const char *line);

/* Zeroed room on the meter, for one of the request's arrays. `pointer` is the address of that. */
lw_status server_request_allocate(server_request *request, void *pointer, size_t count, size_t item_bytes);

/* Each fills a prompt as lw_prompt_compose_chat() does. The second is of the next turn of a chat, and is good
 * up to its `history_end`. The prompt points into the request. */
lw_status server_request_compose(lw_prompt *prompt, const server_request *request, const lw_chat_setup *setup,
                                 size_t index);
lw_status server_request_compose_sequel(lw_prompt *prompt, const server_request *request,
                                        const lw_chat_setup *setup, lw_string reply);

#endif
