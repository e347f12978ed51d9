/* The events of a response, in no dialect. The engine makes them, a worker sends them to its governor, and a
 * dialect renders them for the client. They come in this order:
 *
 *     START (CHOICE TEXT* FINISH)* END
 *
 * An ERROR may take the place of any, and is the last. A stream may have NOTEs anywhere. */
#ifndef LW_SERVER_EVENT_H
#define LW_SERVER_EVENT_H

#include <jansson.h>
#include <longwave/stream.h>

#include "tokenizer/vocabulary.h"

#define SERVER_SHUTTING_DOWN "shutting_down"
#define SERVER_QUEUE_FULL "queue_full"
#define SERVER_STALLED "stalled"

enum {
    SERVER_STATUS_GONE = 499, /* as nginx logs a client that left */
    SERVER_STATUSES = 600,
    SERVER_MODEL_NAME_BYTES = 512
};

typedef struct server_fault {
    unsigned status;  /* of HTTP; 0 if there is no fault */
    const char *code; /* these two may be NULL */
    const char *param;
    const char *message;
    bool is_grave; /* a value was not finite, or the device has failed */
} server_fault;

/* For a failure that has set the message. */
server_fault server_fault_of(lw_status status);

/* All that a dialect needs to know of a request, to render its response. */
typedef struct server_heading {
    char id[48];
    char model[SERVER_MODEL_NAME_BYTES];
    int64_t created; /* seconds since 1970 */
    bool streams;
    bool streams_usage;
} server_heading;

/* In tokens. */
typedef struct server_usage {
    size_t prompt;
    size_t reused;
    size_t recalled;
    size_t completion;
    size_t reasoning; /* of those */
    size_t prompt_nanoseconds;
    size_t completion_nanoseconds;
} server_usage;

typedef enum server_event_kind {
    SERVER_EVENT_START,  /* the request is valid: heading */
    SERVER_EVENT_CHOICE, /* one begins: choice */
    SERVER_EVENT_TEXT,   /* only in a stream: choice, token, reasoning, text, calls, logprobs */
    SERVER_EVENT_FINISH, /* choice, finish, stop, whole_calls, state, and all that no TEXT had */
    SERVER_EVENT_END,    /* usage; state, or the answer of a request that generates nothing */
    SERVER_EVENT_ERROR,  /* fault */
    SERVER_EVENT_NOTE    /* of progress: text, and perhaps state */
} server_event_kind;

/* It borrows all that it points to. */
typedef struct server_event {
    server_event_kind kind;
    size_t choice;
    lw_token token;      /* or -1 for text that comes with none */
    lw_string text;      /* UTF-8; it may be empty */
    lw_string reasoning; /* likewise. All of it comes before the text, and that before the calls */
    json_t *calls; /* NULL, or pieces of them: [its index, its name in the first or else null, more of its
                      arguments] */
    size_t whole_calls; /* a last one may have been cut off */
    lw_string stop;     /* that ended the reply */
    /* NULL unless they were asked for. For each token: [its offset in characters, which counts a raw prompt,
     * [[the bytes of a token, its log probability], ...]], with that token first and then the likeliest. A
     * prompt's first token has null for that. */
    json_t *logprobs;
    json_t *state; /* from one of the calls below */
    lw_finish finish;
    server_heading heading;
    server_usage usage;
    server_fault fault;
} server_event;

typedef enum server_phase {
    SERVER_QUEUED,
    SERVER_READING,
    SERVER_READING_ALL, /* the tape again, with the question in hand */
    SERVER_GENERATING
} server_phase;

typedef struct server_progress {
    server_phase phase;
    size_t prompt_tokens;
    size_t reused_tokens;
    lw_stream_info state;
    size_t unread_tokens;   /* of the prompt, less those that will be skimmed */
    uint64_t passed_tokens; /* in SERVER_READING_ALL */
} server_progress;

/* What Longwave adds to any dialect: how a stream holds its tokens. NULL for lack of memory. */
json_t *server_describe_state(const lw_stream *stream, const server_usage *usage, size_t unpinned,
                              lw_finish finish, json_t *warnings);
json_t *server_describe_progress(const server_progress *progress);

/* Takes over the value, and gives its text between the two others. NULL for a NULL value, or lack of memory.
 */
char *server_print_json(const char *before, json_t *value, const char *after);

/* A NOTE, as a comment among server-sent events. */
char *server_print_comment(const server_event *note);

/* Adds what came of the latest question, as the program's JSON has it too. NULL for lack of memory. */
json_t *server_add_recall(json_t *object, const lw_stream *stream);

#endif
