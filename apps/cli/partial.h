/* A long read's checkpoint: FILE.partial, beside the file of --state, which stays as it was until the end.
 *
 * The same call, made again, encodes its files from the start. Up to the checkpoint their tokens only go to
 * the tape, and there the stream adopts the saved state. So it ends with the bits of an unbroken call. */
#ifndef LW_CLI_PARTIAL_H
#define LW_CLI_PARTIAL_H

#include <sys/stat.h>

#include <longwave/state.h>

#include "input.h"

/* Zeroed, it does nothing. */
typedef struct cli_partial {
    char *path;
    uint64_t call;   /* a digest of what is being read, and onto what */
    uint64_t tokens; /* a digest of those that have passed */
    double interval;
    double due;
    bool is_there;
    bool chose_size; /* of the state, or else a checkpoint may have another */

    lw_snapshot *ahead; /* until it is adopted */
    uint64_t ahead_tokens;
    uint64_t ahead_position;
    uint64_t position; /* meanwhile */
    uint64_t skipped;
} cli_partial;

/* For a stream that is about to read these files. `base` describes the file of --state. It does nothing for a
 * pipe, which cannot be read again. Close it whether or not this succeeds. */
lw_status cli_partial_open(cli_partial *out, const cli_settings *settings, const struct stat *base,
                           const cli_inputs *files, lw_stream *stream);
void cli_partial_close(cli_partial *partial);

/* For all the tokens that the stream is to read. Gives how many of the first it must not be fed. */
lw_status cli_partial_pass(size_t *skipped, cli_partial *partial, lw_stream *stream, const lw_token *tokens,
                           size_t count);

/* Saves a checkpoint if one is due. A failure is only a warning. */
void cli_partial_tend(cli_partial *partial, lw_stream *stream);

/* After the last file. */
lw_status cli_partial_check_passed(cli_partial *partial);

/* Once the state is saved. */
void cli_partial_remove(cli_partial *partial);

#endif
