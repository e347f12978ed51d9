/* What `run` and `chat` work on: a model, a conversation with it, and the file of --state. */
#ifndef LW_CLI_SESSION_H
#define LW_CLI_SESSION_H

#include "claim.h"
#include "conversation.h"

typedef struct cli_session {
    cli_settings settings; /* with those of the file in place */
    cli_state_note note;   /* as it was read */
    const cli_settings *given;
    cli_claim claim;
    bool is_resumed;
    bool saves;

    lw_model *model;
    char *model_name; /* by which it can be found from any folder, */
    char *revision;   /* and on any day; NULL unless it is on the hub */
    cli_conversation conversation;
} cli_session;

/* Claims the file and takes its settings, which is quick. The session must not move afterwards. Close it
 * whether or not this succeeds. */
lw_status cli_session_prepare(cli_session *out, const cli_settings *settings);
void cli_session_close(cli_session *session);

/* Loads the model unless the caller has set it, and starts or resumes the conversation. */
lw_status cli_session_open(cli_session *session);

/* As cli_conversation_allow_turns(). It must come before any save. */
lw_status cli_session_allow_turns(cli_session *session);

/* To the file of --state, if the session saves. Only a replay that has to come first can be interrupted. */
lw_status cli_session_save(cli_session *session);

/* To any other file, with the flags of lw_stream_save_options. */
lw_status cli_session_save_copy(cli_session *session, const char *path, uint64_t flags);

/* For a failed save that ends the program: neither Ctrl-C nor a closed pipe may hide it. */
lw_status cli_session_insist(lw_status status);

#endif
