/* The body of a request for a completion, checked. */
#ifndef LW_SERVER_REQUEST_H
#define LW_SERVER_REQUEST_H

#include <longwave/longwave.h>

#include "formats/json.h"
#include "stream/sampling/stops.h"

enum {
    SERVER_MOST_ALTERNATIVES = 20
};

/* A stretch of a message that recall names as one source. */
typedef struct server_part {
    const char *source; /* NULL for the words of whoever speaks */
    size_t start;       /* in the message's content */
} server_part;

typedef struct server_content {
    char *joined; /* holds the content and the names of its sources, if it came in parts */
    server_part *parts;
    size_t part_count;
} server_content;

/* It points into itself and its JSON, so it must not move. */
typedef struct server_request {
    bool is_chat;
    size_t vocabulary; /* tokens that it may name */
    lw_meter *meter;   /* or NULL */
    lw_json json;
    char param[96]; /* the parameter that a failure is about, or "" */

    lw_message *messages;
    server_content *contents; /* one for each message */
    size_t message_count;
    json_t *prompts;     /* a list of strings, or of lists of tokens */
    size_t prompt_count; /* 1 in a chat */

    lw_sampling sampling;
    lw_bias *biases;
    bool has_seed;
    uint64_t seed;
    uint64_t max_tokens;
    const char *stops[LW_MAX_STOPS];
    size_t stop_count;
    size_t choices; /* for each prompt */

    bool echo;
    bool logprobs;
    size_t alternatives;
    bool stream;
    bool include_usage;
} server_request;

/* Set `is_chat`, `vocabulary`, `meter` and the default `sampling` and `max_tokens`, and zero the rest. The
 * body ends with a NUL, and may be changed. Free the request whether or not this succeeds. A parameter that
 * could change the answer and is not supported gives LW_ERROR_UNSUPPORTED. */
lw_status server_request_parse(server_request *request, char *body, size_t length);

void server_request_free(server_request *request);

/* For the parser's parts. A failure is about the parameter that was named last. */
void server_request_name(server_request *request, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
lw_status server_request_reject(const server_request *request, const char *expected);
lw_status server_request_lacks(const server_request *request, const char *why);
lw_status server_request_read_messages(server_request *request, json_t *value);
lw_status server_request_read_prompts(server_request *request, json_t *value);

#endif
