/* Undoing. A step is the reading of files, or a message with its reply. The steps of a conversation that was
 * resumed start there. */
#ifndef LW_CLI_STEPS_H
#define LW_CLI_STEPS_H

#include "conversation.h"

/* Opens the journal, and takes the memory for the snapshots. Call it before anything is read. */
lw_status cli_steps_allow(cli_conversation *conversation);

/* Fails only if an earlier replay cannot be finished, and then no step has begun. */
lw_status cli_step_begin(cli_conversation *conversation);

/* Forgets the latest step, of which there must be one. The timeline has to catch up afterwards. */
lw_status cli_step_undo(cli_conversation *conversation);

/* The same for the reply of the latest step, which must have one. The next reply gets other random numbers.
 */
lw_status cli_step_undo_reply(cli_conversation *conversation);

#endif
