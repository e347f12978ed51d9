/* The inside of a conversation. conversation.c has its life, turns.c its messages, replies.c its replies, and
 * keeping.c its file and snapshots. */
#ifndef LW_CHAT_CONVERSATION_H
#define LW_CHAT_CONVERSATION_H

#include "chat/checkpoint.h"
#include "chat/feeder.h"
#include "chat/lock.h"
#include "chat/saved.h"
#include "chat/undo.h"
#include "stream/generator.h"

/* Tokens, and the time that the model spent on them. */
typedef struct lw_tally {
    uint64_t tokens;
    double seconds;
} lw_tally;

/* The parts that are being read. */
typedef struct lw_prefill {
    const lw_chat_part *parts;
    size_t count;
    bool is_in_file;
    bool is_patient; /* nothing cancels the model's work, so that all that a pipe gave can be kept */

    /* For progress where there is no file: a span of the tokens that the conversation has read. */
    uint64_t first_token;
    uint64_t expected_tokens;
    double start; /* of the present event */
} lw_prefill;

struct lw_conversation {
    lw_observer observer;
    lw_conversation_options given;   /* which owns its strings */
    lw_conversation_options options; /* with those of the file in place, and the present seed */
    lw_saved_chat saved;             /* as it was read */
    lw_state_lock lock;
    bool is_resumed;
    bool is_started;

    lw_chat_setup setup;
    bool rewrites; /* each reply is taken back before the next turn */
    lw_stream *stream;
    lw_undo undo; /* which owns that */
    lw_chat_state state;
    char *reply_text; /* room for LW_MOST_REPLY_BYTES */

    lw_feeder feeder; /* of the latest message */
    lw_prefill prefill;
    lw_checkpointer checkpointer;
    bool has_read;
    bool is_salvaged;
    lw_generator generator; /* of the latest reply */
    lw_reply_form form;
    char *request; /* for a schema, in the next message that is sent; or NULL */

    uint64_t reused_tokens;
    uint64_t skimmed_tokens;
    lw_tally read; /* by the model */
    lw_tally generated;
    lw_recall_state tape_told;
};

/* Refuses one that is NULL, not started, or stuck on its way to a checkpoint. */
lw_status lw_conversation_check(const lw_conversation *conversation);

/* Restarts the random numbers for the reply that is due. */
void lw_conversation_reseed(lw_conversation *conversation);

/* It has a text only if the template is to rewrite it. */
lw_reply lw_conversation_last_reply(const lw_conversation *conversation);

/* Brings the stream to where the next turn starts, which is before a reply that is to be rewritten, and
 * without the passages of the last question. */
lw_status lw_conversation_settle(lw_conversation *conversation);

/* Starts a turn, or joins the message that was left open. The caller then writes to the feeder. */
lw_status lw_conversation_begin_message(lw_conversation *conversation);

/* Reads all that was written to the feeder, and lets the next message join it. */
lw_status lw_conversation_leave_open(lw_conversation *conversation);

/* Takes the lock and reads the file's metadata. The second loads its stream. */
lw_status lw_conversation_open_file(lw_conversation *conversation);
lw_status lw_conversation_resume(lw_conversation *conversation, const lw_model *model);

/* Warns if the tape has failed or is full, unless `*told` says that the user knows. Start that at zero. */
void lw_warn_of_tape(lw_recall_state *told, const lw_stream *stream, const lw_observer *observer);

/* Fails if the stream could not be saved to the path with its tape. */
lw_status lw_require_tape(const lw_stream *stream, const char *path, const lw_observer *observer);

#endif
