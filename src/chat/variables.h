/* What a template is given. Where it has no place for tools, calls or results, those become words of the
 * messages. */
#ifndef LW_CHAT_VARIABLES_H
#define LW_CHAT_VARIABLES_H

#include "chat/layout.h"

/* Set the members before `variables`, and zero the rest. */
typedef struct lw_template_input {
    lw_chat_format format;
    const lw_message *messages;
    const lw_chat_message *details; /* for each of those; or NULL */
    size_t count;
    bool open_reply;
    bool folds_system;
    bool alternates; /* messages in a row that have one role are joined */

    jinja_list variables;
    size_t bytes; /* about, of all that they hold */
} lw_template_input;

/* A job for jinja_work(), whose user is the input. */
void lw_make_variables(jinja_machine *m, void *input);

/* Whether the tools are told of in the system's words, which are added if there are none. */
bool lw_describes_tools(const lw_chat_format *format);

#endif
