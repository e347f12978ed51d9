/* Ctrl-C sets a flag and breaks into blocked system calls. Long work asks for the flag, and unwinds. */
#ifndef LW_CLI_SIGNALS_H
#define LW_CLI_SIGNALS_H

#include <longwave/common.h>

/* Also makes a closed pipe fail a write, where it would have killed the process. */
void cli_catch_signals(void);

/* For work that must be saved first: SIGTERM and a hang-up then act as Ctrl-C does, and ask the program to
 * end. */
void cli_catch_endings(void);

bool cli_interrupted(void);

/* Whether one of those two has come. Nothing clears that. */
bool cli_is_ending(void);

/* The signal to blame for an interrupt. */
int cli_interrupting_signal(void);

/* LW_CANCELLED after Ctrl-C, for use with LW_TRY. */
lw_status cli_check_interrupt(void);

/* An lw_progress_fn that only watches for Ctrl-C. */
bool cli_until_interrupted(void *user, uint64_t done, uint64_t total);

/* Forgets a Ctrl-C that has been dealt with. */
void cli_clear_interrupt(void);

#endif
