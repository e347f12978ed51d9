/* The sections of a state file that hold what a snapshot does: a stream at one moment, without its tape. */
#ifndef LW_STREAM_MOMENT_H
#define LW_STREAM_MOMENT_H

#include "archive/archive.h"
#include "stream/stream.h"

/* Only reads the stream. */
void lw_moment_save(lw_archive *archive, lw_stream *stream);

/* A stream that cannot run yet, or NULL if the archive has failed. */
lw_stream *lw_moment_load(lw_archive *archive, const lw_model *model, const lw_budget *budget);

#endif
