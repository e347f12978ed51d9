/* Details from any distance. A stream with recall writes every token that it reads or generates to a private
 * file, the tape. A question finds passages there, and the model reads those again just before it.
 *
 * Trouble with the tape fails no call but saving and loading. It turns recall off, the stream goes on, and
 * lw_stream_get_recall_info() tells why. */
#ifndef LONGWAVE_RECALL_H
#define LONGWAVE_RECALL_H

#include <longwave/stream.h>

/* For lw_stream_options.recall. The stream copies what it needs. */
struct lw_recall_options {
    size_t size;
    /* Tokens that can be recalled for one question. Default (0): 512, or 1,024 from a width of 1,536, but at
     * most half of the window and cells; and no recall at all if it would take over a third of `memory`. */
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
 * recall.
 *
 * A source such as "report.pdf, page 41" or "report.docx, § Methods" names a place in a document. From one
 * place to the next of the same document, the lines go on, and so may a passage: "report.pdf, pages 41-42".
 */
LW_API lw_status lw_stream_mark(lw_stream *stream, const char *source, uint64_t first_line);

/* Looks the question up, and has the model read the passages that match best, in a frame that names their
 * sources. Call it just before feeding the question. It recalls nothing while the state holds every token
 * exactly, or if the stream has no recall. Pinned tokens are never recalled, nor the last 64.
 *
 * The passages are not counted among the tokens, and do not go to the tape. But they stay in the state, as
 * other text does. To keep them from later questions, restore a snapshot from before this call, as a
 * conversation does by itself.
 *
 * `on_progress` may be NULL; it counts the tokens that are read again. If that reading is cancelled, no
 * passages are listed and the stream can go on. */
LW_API lw_status lw_stream_recall(lw_stream *stream, const char *question, size_t length,
                                  lw_progress_fn on_progress, void *user);

typedef enum lw_recall_state {
    LW_RECALL_OFF = 0, /* not asked for, not needed, or too large for `memory` */
    LW_RECALL_ON = 1,
    LW_RECALL_FULL = 2,  /* the tape is at its limit: the oldest tokens can no longer be recalled */
    LW_RECALL_FAILED = 3 /* the tape could not be made, written or read; off until lw_stream_reset() */
} lw_recall_state;

/* What came of the latest question. */
typedef enum lw_lookup {
    LW_LOOKUP_NONE = 0, /* there was none, or no need to look */
    LW_LOOKUP_FOUND = 1,
    LW_LOOKUP_EMPTY = 2, /* nothing on the tape was of use */
    LW_LOOKUP_WHOLE = 3  /* the model has passed over all of the tape */
} lw_lookup;

typedef struct lw_recall_info {
    size_t size;
    lw_recall_state state;
    /* One line on why the tape is full or failed, or else "". Valid until the stream changes. */
    const char *message;
    uint64_t tape_tokens;
    uint64_t tape_bytes;
    size_t passages; /* of the latest question */
    /* It seems to ask for a summary, a list of every case or a count, which passages cannot give in full. See
     * lw_conversation_send_whole(). */
    bool needs_whole;
    lw_lookup lookup;
} lw_recall_info;

#define LW_RECALL_INFO_INIT                                                                                  \
    {                                                                                                        \
        sizeof(lw_recall_info), LW_RECALL_OFF, NULL, 0, 0, 0, false, LW_LOOKUP_NONE                          \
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
    const char
        *heading; /* the line that it stands under, such as a title, a date or a table's header; or "" */
} lw_passage;

#define LW_PASSAGE_INIT                                                                                      \
    {                                                                                                        \
        sizeof(lw_passage), NULL, 0, 0, 0, 0, NULL, 0, NULL                                                  \
    }

/* One of the latest question's passages, in the order in which the stream first read them. */
LW_API lw_status lw_stream_get_passage(lw_passage *out, const lw_stream *stream, size_t index);

#endif
