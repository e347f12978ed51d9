/* A stream's use of its tape. A tape that fails is given up, and the reason is kept for the caller. */
#ifndef LW_STREAM_RECALL_RECORDER_H
#define LW_STREAM_RECALL_RECORDER_H

#include <longwave/recall.h>

#include "base/error.h"
#include "tape/tape.h"

/* A mark waits here for its first token, so that a snapshot can keep it. */
typedef struct lw_pending_mark {
    bool waiting;
    uint64_t first_line;
    char source[LW_TAPE_NAME_BYTES + 1]; /* with a byte to spare: the tape knows where to cut a long name */
} lw_pending_mark;

/* All zeros is a recorder that is off. */
typedef struct lw_recorder {
    const lw_tokenizer *tokenizer;
    char *folder;
    uint64_t limit; /* 0 for none */

    lw_tape *tape; /* NULL if off, or after a failure */
    lw_pending_mark mark;
    char failure[LW_ERROR_BYTES];
    bool came_without; /* from its file, so saving loses nothing more */
} lw_recorder;

/* Fails only for lack of memory, and not if the tape's file cannot be made. */
lw_status lw_recorder_init(lw_recorder *recorder, const lw_tokenizer *tokenizer,
                           const lw_recall_options *options);
void lw_recorder_free(lw_recorder *recorder);

/* Empties the tape, or tries a new one if it failed. */
void lw_recorder_reset(lw_recorder *recorder);

/* Takes the status of a call on the tape, and returns whether the tape is still there. */
bool lw_recorder_check(lw_recorder *recorder, lw_status status);

void lw_recorder_mark(lw_recorder *recorder, const char *source, uint64_t first_line);
void lw_recorder_append(lw_recorder *recorder, const lw_token *tokens, size_t count);

/* Goes back to when it had this many tokens, and this mark. */
void lw_recorder_rewind(lw_recorder *recorder, uint64_t tokens, const lw_pending_mark *mark);

/* Fails if a file that was saved now would have lost its tape for good. */
lw_status lw_recorder_check_savable(const lw_recorder *recorder, const char *path);

/* The tape, or why there is none. Trouble with it fails the archive, since a file that is saved without its
 * tape, or loaded so and saved again, has lost it for good. Loading needs a new recorder, and the stream's
 * count of tokens. */
void lw_recorder_save(lw_archive *archive, lw_recorder *recorder);
void lw_recorder_load(lw_archive *archive, lw_recorder *recorder, uint64_t tokens, size_t vocab);

/* Fills all but the count of passages. */
lw_recall_info lw_recorder_report(const lw_recorder *recorder);

#endif
