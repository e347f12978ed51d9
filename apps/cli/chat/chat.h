/* What the loop of `chat` shares with its commands. */
#ifndef LW_CLI_CHAT_H
#define LW_CLI_CHAT_H

#include "cli/chat/session.h"
#include "cli/setup/input.h"
#include "cli/term/lines.h"

typedef struct cli_chat {
    cli_session session;
    cli_lines *lines;
    bool told_full;
    bool over;

    bool is_unsaved;   /* the file of --state lacks the latest change */
    bool is_detached;  /* that file keeps the conversation from before /reset */
    bool told_unsaved; /* so the next try to leave succeeds */
    char *last_copy;   /* the file that /save last named */
    bool copy_failed;
    bool told_tapeless; /* so the next /save FILE goes without the tape */
} cli_chat;

/* Reads files as a step of their own. They go with the next message. */
lw_status cli_chat_read(cli_chat *chat, cli_inputs *files);

/* Prints the reply that is due, and saves. */
lw_status cli_chat_reply(cli_chat *chat);

/* Saves to the file of --state. A failure is only a warning. */
void cli_chat_changed(cli_chat *chat);

void cli_chat_leave(cli_chat *chat);

#endif
