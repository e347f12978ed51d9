/* A fixed number of snapshots of one stream, each at a place in its journal. */
#ifndef LW_CLI_SNAPSHOTS_H
#define LW_CLI_SNAPSHOTS_H

#include <longwave/state.h>

#include "journal.h"
#include "options.h"

typedef struct cli_snapshot {
    lw_snapshot *copy;
    cli_place place;
    uint64_t tokens;
} cli_snapshot;

/* Zeroed, it has room for none. */
typedef struct cli_snapshots {
    cli_snapshot items[CLI_MOST_SNAPSHOTS]; /* oldest first */
    size_t count;
    size_t used;
    bool keeps_first; /* it is the only way back to where a resumed stream began */
} cli_snapshots;

/* Takes the memory for one more. */
lw_status cli_snapshots_grow(cli_snapshots *snapshots, lw_stream *stream);
void cli_snapshots_free(cli_snapshots *snapshots);

uint64_t cli_snapshots_bytes(const cli_snapshots *snapshots);

/* Takes one, if need be in place of the one that will be missed least. No other may have a later place. */
lw_status cli_snapshots_take(cli_snapshots *snapshots, lw_stream *stream, cli_place place);

/* Restores the newest at or before `*place`, gives its place, and forgets the later ones. If there is none,
 * the stream is reset, at place 0. */
lw_status cli_snapshots_restore(cli_place *place, cli_snapshots *snapshots, lw_stream *stream);

#endif
