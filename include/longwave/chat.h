/* Conversations, laid out by a chat template. */
#ifndef LONGWAVE_CHAT_H
#define LONGWAVE_CHAT_H

#include <longwave/text.h>

/* A template to use in place of a model's own. Immutable, and may be shared between threads. */
typedef struct lw_chat_template lw_chat_template;

/* Reads a Jinja file, or the chat_template in a file whose name ends in .json. Fails, with the line, if the
 * template cannot be parsed. */
LW_API lw_status lw_chat_template_load(lw_chat_template **out, const char *path);
LW_API void lw_chat_template_free(lw_chat_template *chat_template);

/* Callers make arrays of this, so it has no size and will never grow. */
typedef struct lw_message {
    const char *role; /* "system", "user" or "assistant" */
    const char *content;
    size_t length; /* of content, in bytes */
} lw_message;

/* Whether a model that can reason before it answers does so. */
typedef enum lw_thinking {
    LW_THINK_DEFAULT = 0, /* as its template has it */
    LW_THINK_OFF = 1,
    LW_THINK_ON = 2
} lw_thinking;

/* More may come. */
typedef enum lw_chat_part_kind {
    LW_PART_TEXT = 0,   /* someone's words, as LW_SPAN_TEXT */
    LW_PART_MARKUP = 1, /* trusted text, as LW_SPAN_TEMPLATE */
    LW_PART_FILE = 2,
    LW_PART_TOKENS = 3 /* only in raw text */
} lw_chat_part_kind;

/* A part of a message. Zero what its kind does not use. Callers make arrays of this too. */
typedef struct lw_chat_part {
    lw_chat_part_kind kind;
    /* Names the passages that are recalled from it. Default (NULL): a file's path, or else the turn. */
    const char *source;
    const char *text;
    size_t length; /* in bytes of text, or in tokens */
    const lw_token *tokens;
    lw_text_file *file;
} lw_chat_part;

/* Never empty. The text is valid until the callback returns. */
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
     * end token must not have been fed, and leave out what starts a conversation. That reply stays as it was
     * generated, even if the template would rewrite it. Default: false. */
    bool after_reply;
    /* Default (NULL): the model's own. */
    const lw_chat_template *chat_template;
} lw_chat_options;

#define LW_CHAT_OPTIONS_INIT                                                                                 \
    {                                                                                                        \
        sizeof(lw_chat_options), true, false, NULL                                                           \
    }

/* Receives spans in order. A status other than LW_OK ends the rendering, which returns it. */
typedef lw_status (*lw_span_fn)(void *user, const lw_span *span);

/* Lays messages out as transformers does. Write each span to an encoder, with its kind: whatever the template
 * makes of a message's content is LW_SPAN_TEXT. Two things are added. If the model wants a BOS and the
 * template starts without one, it comes first. If the template refuses or drops a leading system message,
 * its text goes into the first user message, before a blank line.
 *
 * Usually a message yields one span, but a template may trim, split, repeat or drop it. To stream a file in,
 * give its message a few words, and write the file where their span comes.
 *
 * A failure comes before the first span. It is LW_ERROR_ARGUMENT if a role is unknown or the template refuses
 * the messages, LW_ERROR_UNSUPPORTED if there is no template or it needs what Longwave lacks, and
 * LW_ERROR_FORMAT if it has a mistake. */
LW_API lw_status lw_chat_render(const lw_tokenizer *tokenizer, const lw_message *messages, size_t count,
                                const lw_chat_options *options, lw_span_fn on_span, void *user);

#endif
