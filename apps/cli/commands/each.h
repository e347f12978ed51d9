/* run --each: an answer for each file. Under mpirun, the replicas take the files in turn. */
#ifndef LW_CLI_EACH_H
#define LW_CLI_EACH_H

#include "cli/chat/session.h"

/* Gives run's --json result. */
typedef lw_status (*cli_answer_fn)(json_t **out, lw_finish *finish, cli_session *session);

lw_status cli_run_each(const cli_settings *settings, cli_answer_fn answer);

#endif
