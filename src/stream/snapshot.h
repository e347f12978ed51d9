/* A copy of a stream in memory, to go back to. It is about as large as the stream's state. */
#ifndef LW_STREAM_SNAPSHOT_H
#define LW_STREAM_SNAPSHOT_H

#include <longwave/stream.h>

typedef struct lw_snapshot lw_snapshot;

lw_status lw_snapshot_take(lw_snapshot **out, lw_stream *stream);
void lw_snapshot_free(lw_snapshot *snapshot);

/* Takes it again, of the same stream, in the memory that it has. After a failure it cannot be restored. */
lw_status lw_snapshot_retake(lw_snapshot *snapshot, lw_stream *stream);

uint64_t lw_snapshot_bytes(const lw_snapshot *snapshot);

/* Puts back the state, the logits, the random numbers and the recalled passages, and cuts back the tape. It
 * mends a stream that met LW_ERROR_NUMERIC, but not a tape that failed. May be called any number of times.
 *
 * The stream must be the one that the snapshot was taken of, and must not have been reset or taken back to an
 * earlier snapshot since. */
lw_status lw_snapshot_restore(lw_stream *stream, const lw_snapshot *snapshot);

/* The same, but the random numbers go on, so that what is sampled next does not repeat earlier draws. */
lw_status lw_snapshot_rewind(lw_stream *stream, const lw_snapshot *snapshot);

#endif
