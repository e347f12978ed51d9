/* A command under mpirun. Only the leader of each replica runs it; the other ranks follow its model. */
#ifndef LW_CLI_RANKS_H
#define LW_CLI_RANKS_H

#include "cli/command.h"

/* In a process on its own, this is command->run(). */
lw_status cli_run_as_rank(const cli_command *command, const cli_settings *settings);

#endif
