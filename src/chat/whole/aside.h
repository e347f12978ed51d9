/* Short questions to the model, in a small stream beside the conversation's. Each is answered as if it were
 * the only one, and greedily. */
#ifndef LW_CHAT_WHOLE_ASIDE_H
#define LW_CHAT_WHOLE_ASIDE_H

#include "chat/prompt.h"

/* How far the work has come, for a callback that may be NULL. */
typedef struct lw_headway {
    lw_progress_fn on_progress;
    void *user;
    uint64_t done;
    uint64_t total;
} lw_headway;

/* LW_CANCELLED if the callback says so. */
lw_status lw_headway_report(const lw_headway *headway);

/* The same as an lw_progress_fn, for work whose own counts are of no interest. */
bool lw_headway_goes_on(void *headway, uint64_t done, uint64_t total);

typedef struct lw_aside {
    lw_chat_setup setup;
    lw_stream *stream;
    size_t capacity; /* in tokens */
    char *system;
    lw_headway *headway; /* is reported at every block, and at every token of a reply */

    /* Prompts in a row start alike, and that start is read once if there is room for a snapshot. */
    bool keeps_start;
    lw_snapshot *start;
    lw_prompt latest;
    size_t reuses;
} lw_aside;

/* The tokens that a stream holds before it merges or drops any, apart from pinned ones. */
size_t lw_held_tokens(const lw_stream *stream);

/* It holds `wanted` tokens, but never more than the stream `beside`. Close it whether or not this succeeds.
 */
lw_status lw_aside_open(lw_aside *out, const lw_stream *beside, const lw_chat_format *format, size_t wanted,
                        lw_headway *headway);
void lw_aside_close(lw_aside *aside);

/* The reply goes on from `opening`, which leaves the model no room to think aloud. It comes without that, on
 * one line, as a string to be freed. `stop` may be NULL. */
lw_status lw_aside_write(char **out, lw_aside *aside, const char *message, const char *opening,
                         size_t most_tokens, const char *stop);

/* For a message that asks for yes or no: the logarithm of the odds on yes. */
lw_status lw_aside_judge(float *out, lw_aside *aside, const char *message);

lw_status lw_aside_count_tokens(size_t *out, const lw_aside *aside, const char *text);

#endif
