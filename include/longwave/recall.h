/* Details from any distance. A stream with recall writes every token that it reads or generates to a private
 * file, the tape. A question finds passages there by their words. The model reads those again, into a fixed
 * number of slots that it sees as recent.
 *
 * Trouble with the tape fails no call but saving and loading. It turns recall off, the stream goes on, and
 * lw_stream_get_recall_info() tells why. */
#ifndef LONGWAVE_RECALL_H
#define LONGWAVE_RECALL_H

#include <longwave/stream.h>

/* For lw_stream_options.recall. The stream copies what it needs. */
struct lw_recall_options {
    size_t size;
    /* Tokens that can be recalled at a time. They come on top of the window and cells, and out of `memory`.
     * Default (0): 256, or fewer where the trained length or the memory is small, down to no recall at all.
     */
    uint32_t slots;
    /* At this many bytes, 65,536 or more, new tokens overwrite the oldest. Default (0): no limit. */
    uint64_t tape_limit;
    /* Where the tape is kept. Default (NULL): TMPDIR, else /var/tmp, else /tmp. */
    const char *tape_folder;
};

#define LW_RECALL_OPTIONS_INIT                                                                               \
    {                                                                                                        \
        sizeof(lw_recall_options), 0, 0, NULL                                                                \
    }

/* Tokens from here on come from this source, such as a file's name or "turn 3", and begin on its line
 * `first_line`, which is usually 1. A passage never crosses a mark. Does nothing in a stream that has no
 * recall. */
LW_API lw_status lw_stream_mark(lw_stream *stream, const char *source, uint64_t first_line);

/* Looks the question up, and reads the passages that match best into the slots, in place of the last ones.
 * Call it just before feeding the question. It recalls nothing while the state holds every token exactly, or
 * if the stream has no recall. Pinned tokens are never recalled, nor those that stay in the window past the
 * next fold.
 *
 * The count of tokens and the logits stay as they are. `on_progress` may be NULL; it counts the tokens that
 * are read again. If that reading fails or is cancelled, the slots are left empty and the stream can go on.
 */
LW_API lw_status lw_stream_recall(lw_stream *stream, const char *question, size_t length,
                                  lw_progress_fn on_progress, void *user);

typedef enum lw_recall_state {
    LW_RECALL_OFF = 0, /* not asked for, not needed, or without room for slots */
    LW_RECALL_ON = 1,
    LW_RECALL_FULL = 2,  /* the tape is at its limit: the oldest tokens can no longer be recalled */
    LW_RECALL_FAILED = 3 /* the tape could not be made, written or read; off until lw_stream_reset() */
} lw_recall_state;

typedef struct lw_recall_info {
    size_t size;
    lw_recall_state state;
    /* One line on why the tape is full or failed, or else "". Valid until the stream changes. */
    const char *message;
    uint64_t tape_tokens;
    uint64_t tape_bytes;
    size_t passages; /* in the slots */
} lw_recall_info;

#define LW_RECALL_INFO_INIT                                                                                  \
    {                                                                                                        \
        sizeof(lw_recall_info), LW_RECALL_OFF, NULL, 0, 0, 0                                                 \
    }

LW_API lw_status lw_stream_get_recall_info(lw_recall_info *out, const lw_stream *stream);

/* Its strings end in a NUL, and are valid until the stream next recalls, is reset or is freed. */
typedef struct lw_passage {
    size_t size;
    const char *source; /* as marked, or "" */
    uint64_t first_line;
    uint64_t last_line;
    uint64_t first_token; /* its place in the stream, from 0 */
    uint64_t tokens;
    const char *text; /* cut short if all the passages together need more than 32 bytes a slot */
    size_t length;
} lw_passage;

#define LW_PASSAGE_INIT                                                                                      \
    {                                                                                                        \
        sizeof(lw_passage), NULL, 0, 0, 0, 0, NULL, 0                                                        \
    }

/* One of the passages in the slots, in the order in which the stream first read them. */
LW_API lw_status lw_stream_get_passage(lw_passage *out, const lw_stream *stream, size_t index);

#endif
