/* The state file that a mistyped name was probably meant to be. */
#ifndef LW_CLI_STATE_NAMES_H
#define LW_CLI_STATE_NAMES_H

#include <longwave/common.h>

/* Fails if nothing has that name. */
lw_status cli_require_state(const char *path);

/* For a file that will be made if it is missing: a note, if it is, and its name looks like a slip. */
void cli_note_new_state(const char *path);

#endif
