/* The model's reply: printed as it comes, or kept for --json. */
#ifndef LW_CLI_REPLY_H
#define LW_CLI_REPLY_H

#include <jansson.h>

#include "cli/chat/session.h"

/* At temperature 0 a retry would only repeat the reply, so it has this one. */
#define CLI_RETRY_TEMPERATURE 0.7

/* Ctrl-C gives LW_OK, with LW_FINISH_CANCELLED. */
lw_status cli_print_reply(lw_finish *finish, cli_session *session);

/* The same, but gives an object with `text`, `reasoning`, `tool_calls`, `tokens` and `finish`. */
lw_status cli_collect_reply(json_t **out, lw_finish *finish, cli_session *session);

/* A line for each. It takes over the list, and fails if that is NULL. */
lw_status cli_print_calls(json_t *calls);

/* Whether the conversation can go on after this status of those two. It can if only the output failed. */
bool cli_reply_is_kept(lw_status status);

#endif
