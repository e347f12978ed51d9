#ifndef LW_STREAM_STATE_FILE_H
#define LW_STREAM_STATE_FILE_H

#include <longwave/stream.h>

enum {
    LW_STATE_NAME_BYTES = 256
};

typedef struct lw_state_summary {
    uint64_t version;
    uint64_t bytes;
    char description[LW_STATE_NAME_BYTES]; /* of the model's shape */
    char weights[LW_STATE_NAME_BYTES];     /* what they became */
    lw_stream_info state;                  /* only its shape, its tokens, and those that were skimmed */
    bool has_guide;
    char *note; /* with a NUL after it, to be released with free(); NULL after a failure */
    size_t note_length;
} lw_state_summary;

/* What a state file says of itself. It needs no model, and the whole file's checksums are checked. */
lw_status lw_state_file_summarize(lw_state_summary *out, const char *path);

/* Only the note of that, which may say what model to load. */
lw_status lw_state_file_read_note(char **out, size_t *length, const char *path);

#endif
