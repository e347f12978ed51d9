/* Keeping a stream: in memory, to go back to it, and in a file, to go on another day. A folded state cannot
 * be rewound, so the only way back is a copy that was taken in time. docs/formats.md describes the file. */
#ifndef LONGWAVE_STATE_H
#define LONGWAVE_STATE_H

#include <longwave/stream.h>

/* A stream at one moment: its state, logits, random numbers, penalties' history and list of passages. It is
 * about as large as the stream's state, and shares the stream's tape. It may outlive its stream, but must be
 * freed before the model. */
typedef struct lw_snapshot lw_snapshot;

/* LW_ERROR_NUMERIC for a stream that has met that error. */
LW_API lw_status lw_snapshot_take(lw_snapshot **out, lw_stream *stream);
LW_API void lw_snapshot_free(lw_snapshot *snapshot);

/* Takes it again, in the memory that it has, of this stream or another with the same model and settings. It
 * may be stale. After LW_ERROR_MEMORY it is stale, and after other failures it is unchanged. */
LW_API lw_status lw_snapshot_retake(lw_snapshot *snapshot, lw_stream *stream);

LW_API uint64_t lw_snapshot_bytes(const lw_snapshot *snapshot);

/* Takes the stream back to the snapshot, and cuts back its tape. It mends a stream that met LW_ERROR_NUMERIC,
 * but not a tape that failed. May be called any number of times. With exact attention it may run out of
 * memory, and the stream must then be restored or reset before it goes on.
 *
 * A snapshot goes stale when its stream is reset, or is taken back to fewer tokens than the snapshot has. One
 * that is stale, or another stream's, gives LW_ERROR_ARGUMENT and changes nothing. */
LW_API lw_status lw_snapshot_restore(lw_stream *stream, const lw_snapshot *snapshot);

/* The same, but the random numbers go on, so that what is sampled next does not repeat earlier draws. */
LW_API lw_status lw_snapshot_rewind(lw_stream *stream, const lw_snapshot *snapshot);

/* A flag: save even a stream whose recall has failed. The file will never recall. */
#define LW_SAVE_WITHOUT_TAPE 1U

typedef struct lw_stream_save_options {
    size_t size;
    /* The caller's own bytes, at most 64 MiB, which lw_stream_load() gives back. */
    const void *note;
    size_t note_length;
    /* NULL, or a snapshot that the stream could be restored to. It goes into the same file. */
    const lw_snapshot *snapshot;
    /* Counts bytes, with no total. */
    lw_progress_fn on_progress;
    void *user;
    uint64_t flags;
} lw_stream_save_options;

#define LW_STREAM_SAVE_OPTIONS_INIT                                                                          \
    {                                                                                                        \
        sizeof(lw_stream_save_options), NULL, 0, NULL, NULL, NULL, 0                                         \
    }

/* Writes the stream, its settings and its tape. Whenever the call fails, or the process or the machine stops,
 * `path` has its old content or the new, whole. A symbolic link is followed. A new file gets mode 0600, and
 * an old one keeps its mode. A file that is neither empty nor a state file is never replaced.
 *
 * A tape that has failed, or cannot be read now, gives LW_ERROR_IO, and recall is then off. Such a stream
 * is saved, with the reason, only under LW_SAVE_WITHOUT_TAPE or if it came from a file that had no tape. */
LW_API lw_status lw_stream_save(lw_stream *stream, const char *path, const lw_stream_save_options *options);

/* The bytes are valid during the call, and are followed by a NUL. Return false to cancel. */
typedef bool (*lw_note_fn)(void *user, const void *note, size_t length);

typedef struct lw_stream_load_options {
    size_t size;
    /* Where the tape is kept, as in lw_recall_options. */
    const char *tape_folder;
    /* Called once, even for an empty note, before the state is read. Loading may still fail after it. */
    lw_note_fn on_note;
    /* If not NULL, receives the snapshot that was saved with the stream, or NULL if there is none. */
    lw_snapshot **snapshot;
    /* Counts bytes of the file. */
    lw_progress_fn on_progress;
    void *user; /* for both callbacks */
} lw_stream_load_options;

#define LW_STREAM_LOAD_OPTIONS_INIT                                                                          \
    {                                                                                                        \
        sizeof(lw_stream_load_options), NULL, NULL, NULL, NULL, NULL                                         \
    }

/* A new stream that goes on just as the saved one would have. Its settings come from the file, which is only
 * read.
 *
 *   LW_ERROR_ARGUMENT     the file belongs to another model, or to this one under other lw_weights
 *   LW_ERROR_FORMAT       it is not a state file, or is cut off or damaged
 *   LW_ERROR_UNSUPPORTED  it needs a newer release
 *   LW_ERROR_IO           it cannot be read, or its tape cannot be set up */
LW_API lw_status lw_stream_load(lw_stream **out, const lw_model *model, const char *path,
                                const lw_stream_load_options *options);

#endif
