/* What `run` and `chat` work on: a model, and a conversation with it. */
#ifndef LW_CLI_SESSION_H
#define LW_CLI_SESSION_H

#include "cli/setup/load.h"
#include "cli/term/console.h"

typedef struct cli_session {
    const cli_settings *given;
    cli_settings settings; /* with those of the file in place */
    bool saves;

    lw_model *model;
    lw_conversation *conversation;
    const lw_stream *stream;
    lw_sampling sampling;
    lw_schema *schema; /* or NULL */
} cli_session;

/* Locks the file of --state and takes its settings, which is quick. Close the session whether or not this
 * succeeds. */
lw_status cli_session_prepare(cli_session *out, const cli_settings *settings, bool undoes);
void cli_session_close(cli_session *session); /* set `model` to NULL first, to keep it */

/* Loads the model unless the caller has set it, and starts or resumes the conversation. */
lw_status cli_session_open(cli_session *session);

lw_conversation_info cli_session_info(const cli_session *session);

/* But for the sampling and the callbacks. */
lw_generate_options cli_session_reply_options(const cli_session *session);

/* Before a message: checks the options of its reply, and has the message ask for the schema. */
lw_status cli_session_expect_reply(cli_session *session);

/* This does that too. */
lw_status cli_session_send(cli_session *session, const lw_chat_part *parts, size_t count, bool is_whole);

/* For a failed save that ends the program: neither Ctrl-C nor a closed pipe may hide it. */
lw_status cli_session_insist(lw_status status);

/* Tells what was read and generated, how it is held, and the memory in use. */
void cli_session_report(const cli_session *session, cli_say_fn say);

/* Notes if exact attention has gone past the model's trained length. */
void cli_session_note_overrun(const cli_session *session);

#endif
