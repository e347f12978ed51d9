/* Messages through a template. In the result, a byte's origin is 1 more than the index of its message. */
#ifndef LW_CHAT_LAYOUT_H
#define LW_CHAT_LAYOUT_H

#include "grammar/reply.h"
#include "tokenizer/template.h"

/* The origin of text that is neither the template's nor a message's, such as a tool's definition. */
#define LW_NO_MESSAGE SIZE_MAX

typedef struct lw_chat_format {
    const lw_tokenizer *tokenizer;
    const lw_chat_template *chat_template;
    bool folds_system; /* into the first message of the user, even if the template has a place for it */
    lw_meter *meter;   /* of the renderings, or NULL */

    /* What the template shows of its model. */
    const lw_thought_marks *marks; /* or NULL */
    const lw_call_syntax *syntax;
    bool lists_tools; /* before the first question */
    bool writes_calls;

    /* What one conversation asks for. */
    lw_thinking thinking;
    const lw_tools *tools; /* or NULL */
    json_t *variables;     /* more of them, as an object; or NULL */
} lw_chat_format;

/* A message of a client's history. Zero what it does not have. */
typedef struct lw_chat_message {
    const char *role; /* as in lw_message, or "tool" */
    const lw_chat_part *parts;
    size_t part_count;

    lw_string reasoning;
    json_t *calls;    /* a list of objects with an `id`, a `name` and an object of `arguments` */
    const char *tool; /* whose result it is */
    const char *call_id;
} lw_chat_message;

/* With the tokenizer's own template if `custom` is NULL. */
lw_chat_format lw_chat_format_of(const lw_tokenizer *tokenizer, const lw_chat_template *custom);

/* Asks the template what it does with tools. Until then a format has the general syntax. */
lw_status lw_learn_tool_use(lw_chat_format *format);

/* What may follow a rendering that opens a reply. */
lw_reply_form lw_form_of_reply(const lw_chat_format *format, jinja_text opening);

static inline bool lw_is_message_origin(size_t origin)
{
    return origin != JINJA_OWN && origin != LW_NO_MESSAGE;
}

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
 * `details` has all but the text of each message.
 */
lw_status lw_lay_out_prompt(lw_rendering *out, bool *continues, lw_chat_format format,
                            const lw_message *messages, const lw_chat_message *details, size_t count);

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
