/* Conversations, laid out by a chat template. */
#ifndef LONGWAVE_CHAT_H
#define LONGWAVE_CHAT_H

#include <longwave/text.h>

/* Callers make arrays of this, so it has no size and will never grow. */
typedef struct lw_message {
    const char *role; /* "system", "user" or "assistant" */
    const char *content;
    size_t length; /* of content, in bytes */
} lw_message;

typedef struct lw_span {
    lw_span_kind kind;
    const char *text;
    size_t length;
    size_t message; /* for LW_SPAN_TEXT, the index of the message that it comes from */
} lw_span;

typedef struct lw_chat_options {
    size_t size;
    /* End with the opening of the assistant's reply. Default: true. */
    bool open_reply;
    /* The messages go on from a reply that a stream has just generated: begin by closing that reply, whose
     * end token must not have been fed, and leave out what starts a conversation. Default: false. */
    bool after_reply;
    uint8_t reserved[6]; /* zeros */
} lw_chat_options;

#define LW_CHAT_OPTIONS_INIT                                                                                 \
    {                                                                                                        \
        sizeof(lw_chat_options), true, false,                                                                \
        {                                                                                                    \
            0                                                                                                \
        }                                                                                                    \
    }

/* Receives spans in order. A status other than LW_OK ends the rendering, which returns it. */
typedef lw_status (*lw_span_fn)(void *user, const lw_span *span);

/* Lays messages out with the model's chat template. Write each span to an encoder, with its kind. Every
 * message yields one LW_SPAN_TEXT span, even if it is empty, so the callback can stream a file in there.
 * Fails before the first span if a role is unknown, or with LW_ERROR_UNSUPPORTED if the model has no template
 * or one that is not ChatML. */
LW_API lw_status lw_chat_render(const lw_tokenizer *tokenizer, const lw_message *messages, size_t count,
                                const lw_chat_options *options, lw_span_fn on_span, void *user);

#endif
