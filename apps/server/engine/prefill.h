/* Brings a new stream to a position in a prompt: from the best state in the prefix cache, and leaving others
 * there. All that it does to the stream goes through a player, whose tokens go through the batcher. */
#ifndef LW_SERVER_PREFILL_H
#define LW_SERVER_PREFILL_H

#include "server/engine/engine.h"
#include "server/engine/logprobs.h"

/* Set the first eight fields, and zero the rest. It must not move until it is closed. */
typedef struct server_prefill {
    server_engine *engine;
    lw_prompt *prompt;
    const server_tenant *tenant;
    size_t end;
    server_interest interest;
    server_outbox *outbox; /* is shown the progress; may be NULL */
    /* For a pass over the whole tape, which cannot be picked up again, and so outlasts the other. */
    server_interest need;
    server_scores *scores; /* or NULL. While it lacks any, no state is reused */

    server_lookup lookup;
    lw_player player;
    server_work work; /* that the player's tokens are */
    size_t position;
    size_t next_event;
    size_t kept;     /* the position of the last state that the cache has */
    size_t unread;   /* what the model has yet to read of the prompt */
    size_t recalled; /* tokens of passages or notes */
    bool strayed;    /* the tape failed, so the state is no longer what its prompt would make it */
} server_prefill;

/* Finds where to start, which is then `lookup.position`. Close the prefill whether or not this succeeds. It
 * may then be opened again. */
lw_status server_prefill_open(server_prefill *prefill);
void server_prefill_close(server_prefill *prefill);

/* LW_CANCELLED if the interest ends. What was read by then is kept. */
lw_status server_prefill_run(server_prefill *prefill);

/* Reads the prompt's tokens after `end`, which are the start of a reply. */
lw_status server_prefill_replay(server_prefill *prefill);

/* The lw_feed_fn for the tokens of a reply, which go into the prompt too. */
lw_status server_prefill_extend(void *prefill, lw_token token);

/* Leaves the stream's present state in the cache, as one that saves the way from the last. */
void server_prefill_keep(server_prefill *prefill);

/* The tokens from a position to the end, less those that are skimmed. */
size_t server_prefill_count_unread(const server_prefill *prefill, size_t position);

#endif
