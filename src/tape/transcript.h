/* A reel as a state file holds it: its tokens and marks. The index is made again as they are loaded, so files
 * do not depend on it, and none has to be trusted. */
#ifndef LW_TAPE_TRANSCRIPT_H
#define LW_TAPE_TRANSCRIPT_H

#include "archive/archive.h"
#include "tape/reel.h"

/* Both return the reel's failures, and leave the file's in the archive. */
lw_status lw_transcript_save(lw_archive *archive, lw_reel *reel);
lw_status lw_transcript_load(lw_archive *archive, lw_reel *reel, uint64_t end, size_t vocab);

#endif
