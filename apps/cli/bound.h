/* The options that a saved state is bound to. They come from its file, and one that is given must agree. */
#ifndef LW_CLI_BOUND_H
#define LW_CLI_BOUND_H

#include <longwave/stream.h>

#include "note.h"

/* An object with those that are set, under their names without the dashes. NULL if memory ran out. */
json_t *cli_bound_to_json(const cli_settings *settings);
lw_status cli_bound_from_json(cli_settings *settings, const lw_json *options);

/* The given settings, with those of the note in place. They borrow its strings. */
lw_status cli_bound_adopt(cli_settings *out, const cli_settings *given, const cli_state_note *note);

/* Checks the given sizes that the note left to their defaults. */
lw_status cli_bound_check_sizes(const cli_settings *given, const cli_state_note *note,
                                const lw_stream_info *state);

#endif
