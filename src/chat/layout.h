/* Messages through a template. In the result, a byte's origin is 1 more than the index of its message. */
#ifndef LW_CHAT_LAYOUT_H
#define LW_CHAT_LAYOUT_H

#include "tokenizer/template.h"

typedef struct lw_chat_format {
    const lw_tokenizer *tokenizer;
    const lw_chat_template *chat_template;
    bool folds_system; /* into the first message of the user, even if the template has a place for it */
    lw_meter *meter;   /* of the renderings, or NULL */
} lw_chat_format;

/* With the tokenizer's own template if `custom` is NULL. */
lw_chat_format lw_chat_format_of(const lw_tokenizer *tokenizer, const lw_chat_template *custom);

/* A message for a question that is put to the template itself. */
lw_message lw_stand_in_message(const char *role);

/* Whether the template moves the system text along, so that it follows the first message of the user. */
lw_status lw_moves_system(bool *out, lw_chat_format format);

/* As lw_chat_render() describes it, for roles that have been checked. Free the rendering whether or not this
 * succeeds. */
lw_status lw_lay_out(lw_rendering *out, lw_chat_format format, const lw_message *messages, size_t count,
                     bool open_reply);

/* For a client's history, which a reply is to follow. If its last message has the assistant's words, the text
 * ends with those, and the reply `continues` them. For a template that would refuse the messages or drop one
 * of the system's, those in a row with one role are joined, and a late system message counts as the user's.
 */
lw_status lw_lay_out_prompt(lw_rendering *out, bool *continues, lw_chat_format format,
                            const lw_message *messages, size_t count);

/* From the first byte of a message to its last. All zeros if the template dropped it. */
typedef struct lw_extent {
    size_t start;
    size_t end;
} lw_extent;

lw_extent lw_find_message(jinja_text text, size_t index);

/* The same, but it is a failure if the message is not there. */
lw_status lw_require_message(lw_extent *out, lw_chat_format format, jinja_text text,
                             const lw_message *messages, size_t index);

/* The spans count messages from the one at index `first`. */
lw_status lw_emit_spans(jinja_text text, size_t first, lw_span_fn on_span, void *user);

#endif
