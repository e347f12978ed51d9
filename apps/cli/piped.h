/* Standard input that no -f has named: a pipe, a socket or a redirected file. */
#ifndef LW_CLI_PIPED_H
#define LW_CLI_PIPED_H

#include "input.h"

/* As - or by another name, such as /dev/stdin. */
bool cli_names_standard_input(const cli_texts *paths);

/* Waits for its first text, however late, and adds it to the inputs. One that is empty, closed or a terminal
 * adds nothing. */
lw_status cli_add_pipe(cli_inputs *inputs, lw_reader_options decoding);

/* For a call that does not read it, for this reason. Neither waits: the first refuses text that has come by
 * the start of the work, and the second tells of any that has come since. */
lw_status cli_refuse_unread_pipe(const char *reason);
void cli_note_unread_pipe(const char *reason);

#endif
