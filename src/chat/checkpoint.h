/* A long read's checkpoint: FILE.partial, beside the conversation's file, which stays as it was until the
 * end.
 *
 * The same call, made again, encodes its files from the start. Up to the checkpoint their tokens only go to
 * the tape, and there the player adopts the saved state. So it ends with the bits of an unbroken call. */
#ifndef LW_CHAT_CHECKPOINT_H
#define LW_CHAT_CHECKPOINT_H

#include <sys/stat.h>

#include <longwave/conversation.h>

#include "chat/player.h"

#define LW_CHECKPOINT_SUFFIX ".partial"

/* Whether a state file with this note is a checkpoint. */
bool lw_is_checkpoint_note(const char *note);

/* Zeroed, it does nothing. */
typedef struct lw_checkpointer {
    lw_player *player;
    const lw_conversation_options *options;
    char *path;
    uint64_t call;   /* a digest of what is being read, and onto what */
    uint64_t tokens; /* a digest of those that have passed */
    double due;
    bool is_there;

    lw_snapshot *ahead; /* until it is adopted */
    uint64_t ahead_tokens;
    uint64_t skipped;
} lw_checkpointer;

/* For a player that is about to read these parts. `base` describes the conversation's file. It does nothing
 * for a pipe, which cannot be read again. Close it whether or not this succeeds. */
lw_status lw_checkpointer_open(lw_checkpointer *out, lw_player *player,
                               const lw_conversation_options *options, const struct stat *base,
                               const lw_chat_part *parts, size_t count);
void lw_checkpointer_close(lw_checkpointer *checkpointer);

/* Before any tokens are played, and after them. The second saves a checkpoint if it may and one is due; a
 * failure is only a warning. */
lw_status lw_checkpointer_pass(lw_checkpointer *checkpointer, const lw_token *tokens, size_t count);
void lw_checkpointer_tend(lw_checkpointer *checkpointer, bool may_save);

/* After the message. */
lw_status lw_checkpointer_check_passed(lw_checkpointer *checkpointer);

/* Once the state is saved. */
void lw_checkpointer_remove(lw_checkpointer *checkpointer);

#endif
