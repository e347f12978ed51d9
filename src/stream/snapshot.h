/* Snapshots apart from their streams, for a prefix cache that many streams draw on. */
#ifndef LW_STREAM_SNAPSHOT_H
#define LW_STREAM_SNAPSHOT_H

#include <longwave/state.h>

/* Only writes to the tape, honouring lw_stream_mark(). A new stream gets a snapshot's tokens this way, before
 * it adopts the snapshot. */
void lw_stream_record(lw_stream *stream, const lw_token *tokens, size_t count);

/* Makes a stream that has not come so far go on from any snapshot, even a stale one, of its model and
 * settings; the seed, and exact attention's capacity, may differ. The tape and its waiting mark are left
 * alone, so a tape must already hold as many tokens as the snapshot. Several threads may adopt one snapshot
 * at once. */
lw_status lw_snapshot_adopt(lw_stream *stream, const lw_snapshot *snapshot);

/* As lw_stream_save(), with no tape. Other threads may adopt the snapshot meanwhile. */
lw_status lw_snapshot_save(const lw_snapshot *snapshot, const char *path);

/* From any state file. The snapshot belongs to no stream, so it can only be adopted. */
lw_status lw_snapshot_load(lw_snapshot **out, const lw_model *model, const char *path);

#endif
