/* The model's reply: printed as it comes, or kept for --json. */
#ifndef LW_CLI_REPLY_H
#define LW_CLI_REPLY_H

#include <jansson.h>

#include "conversation.h"

/* Ctrl-C gives LW_OK, with LW_FINISH_CANCELLED. */
lw_status cli_print_reply(lw_finish *finish, cli_conversation *conversation);

/* The same, but gives an object with `text`, `tokens` and `finish`. */
lw_status cli_collect_reply(json_t **out, lw_finish *finish, cli_conversation *conversation);

#endif
