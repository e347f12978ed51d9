/* A conversation of any length, in fixed memory. It lays messages out by the chat template, pins the system
 * prompt, names each source, recalls for each question, goes back, and keeps all of that in a file which
 * `longwave chat --state` and Python can go on from. examples/ask.c is a whole program. */
#ifndef LONGWAVE_CONVERSATION_H
#define LONGWAVE_CONVERSATION_H

#include <longwave/chat.h>
#include <longwave/recall.h>
#include <longwave/state.h>

/* Use it from one thread at a time. Its callbacks must not call back into it. */
typedef struct lw_conversation lw_conversation;

/* For a seed: none is given. */
#define LW_ANY_SEED UINT64_MAX

/* The conversation copies what it needs. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): new members can only go last */
typedef struct lw_conversation_options {
    size_t size;

    /* A state file is bound to the members from here to `tape_limit`. One that exists has its own, and
     * refuses any other but a default; only `recall_slots` may be changed. */
    const char *system;        /* default (NULL): the template's own */
    const char *chat_template; /* a file, as for lw_chat_template_load(). Default (NULL): the model's own */
    bool raw;                  /* there is no template, and a reply goes on with the text */
    bool guide;
    bool recall; /* default: true */
    /* As in lw_stream_options and lw_recall_options. */
    lw_attention attention;
    uint64_t window;
    uint64_t cells;
    uint64_t horizon;
    uint64_t memory;
    uint64_t recall_slots;
    uint64_t tape_limit;

    const char *tape_folder;
    /* At most 2^53. A reply's random numbers depend only on this, its turn, and how often it was retried. By
     * default it is the file's, or is drawn when a reply first needs it. */
    uint64_t seed;

    /* A state file to go on from, or NULL. Unless `read_only`, it is locked, lw_conversation_save() writes
     * it, and one that is missing or empty starts a new conversation. */
    const char *state;
    bool read_only;
    /* Keep a journal in the tape's folder, so that steps can be undone. */
    bool undoes;
    /* The first reply will be neither saved nor followed by a message. That can spare a copy of the state. */
    bool one_turn;
    /* With `undoes`: copies of the state that make it quick, up to 64. Default (-1): 3, or fewer if memory is
     * short. */
    int32_t snapshots;
    /* Without `undoes`: while the files of the first write or send are read for `state`, progress is saved
     * this often to its name with ".partial", and the same call goes on from there. 0 is never. Default: 60.
     */
    double checkpoint_seconds;

    const lw_observer *observer;

    /* By default, where the text of one call is longer than the state can reach, the model reads its opening
     * and its last stretch, and the rest goes only to the tape. This has it read all, as it does anyway with
     * the guide, without recall, and for parts that are tokens. */
    bool reads_all;
    uint32_t unused; /* it fills the struct, so that a later member changes its size */

    lw_thinking think; /* a state file keeps it, but only as a default */
    /* A JSON list of the tools that the model may call, as OpenAI's, Anthropic's or MCP's API has them; see
     * docs/tools.md. They are pinned with the system prompt, and a state file is bound to them. Default:
     * NULL. */
    const char *tools;
} lw_conversation_options;

#define LW_CONVERSATION_OPTIONS_INIT                                                                         \
    {                                                                                                        \
        sizeof(lw_conversation_options), NULL, NULL, false, false, true, LW_ATTENTION_WAVE, 0, 0, 0, 0, 0,   \
            0, NULL, LW_ANY_SEED, NULL, false, false, false, -1, 60.0, NULL, false, 0, LW_THINK_DEFAULT,     \
            NULL                                                                                             \
    }

/* The model must outlive the conversation. If it is NULL, this only checks the options and the file, which is
 * quick. lw_conversation_get_info() then tells which model the file was made with, and nothing else may be
 * called before lw_conversation_start(). */
LW_API lw_status lw_conversation_create(lw_conversation **out, const lw_model *model,
                                        const lw_conversation_options *options);
LW_API lw_status lw_conversation_start(lw_conversation *conversation, const lw_model *model);
LW_API void lw_conversation_free(lw_conversation *conversation);

/* Its strings are the conversation's, and last until that is started or freed. */
typedef struct lw_conversation_info {
    size_t size;
    const lw_conversation_options *options; /* with those of the file in place, but for its template */
    const char *model;    /* that the file was made with, as a path or a hub name; or NULL */
    const char *revision; /* on the hub, or NULL */
    lw_weights weights;   /* likewise of the file */
    bool is_resumed;      /* from the file */
    bool is_open;         /* the user's message has not ended, so more parts join it */
    bool has_checkpoint;
    bool is_salvaged; /* the latest message failed, but what was read of its pipe is kept */
    uint64_t turns;   /* that have begun */
    uint64_t retries; /* of the last reply */
    uint64_t steps;   /* that can be undone */
    uint64_t seed;    /* or LW_ANY_SEED */

    /* Since it was created or reset. The seconds leave out waiting for input. */
    uint64_t reused_tokens; /* from the file, or a checkpoint */
    uint64_t read_tokens;
    double read_seconds;
    uint64_t generated_tokens;
    double generated_seconds;

    uint64_t snapshots;
    uint64_t snapshot_bytes;
    uint64_t journal_bytes;
    uint64_t file_bytes; /* of the file that it saves to */

    uint64_t skimmed_tokens; /* of `read_tokens`. They take none of `read_seconds` */
} lw_conversation_info;

#define LW_CONVERSATION_INFO_INIT                                                                            \
    {                                                                                                        \
        sizeof(lw_conversation_info), NULL, NULL, NULL, LW_WEIGHTS_Q8_0, false, false, false, false, 0, 0,   \
            0, 0, 0, 0, 0.0, 0, 0.0, 0, 0, 0, 0, 0                                                           \
    }

LW_API lw_status lw_conversation_get_info(lw_conversation_info *out, const lw_conversation *conversation);

/* For lw_stream_get_info(), lw_stream_get_recall_info() and lw_stream_get_passage(). */
LW_API const lw_stream *lw_conversation_stream(const lw_conversation *conversation);

/* As lw_stream_logits(), but all are right even while a reply is under way. */
LW_API lw_status lw_conversation_logits(const float **out, lw_conversation *conversation);

/* Both read parts of the user's message. Each part begins a paragraph. A file has a line with its name if it
 * comes with other files, or joins an open message. The first call leaves the message open. The second ends
 * it, and a reply is then due. Its question is in its last part that has no source, or else anywhere in it.
 * The model reads the passages that match just before that, and forgets them when the conversation goes on,
 * which takes a copy of the state. Raw text that is written is joined with nothing between, and no token
 * spans two parts.
 *
 * After a failure, a regular file starts again at its start. A conversation that `undoes` has forgotten the
 * parts. Any other keeps what it has read, and the message ends there. But if it was reading a pipe for its
 * `state`, the message stays open, and can be saved. One that fails on its way to a checkpoint can only be
 * freed. */
LW_API lw_status lw_conversation_write(lw_conversation *conversation, const lw_chat_part *parts,
                                       size_t count);
LW_API lw_status lw_conversation_send(lw_conversation *conversation, const lw_chat_part *parts, size_t count);

/* As the second, but the model first passes over all of the tape with the question in hand, and reads its
 * notes in place of passages. That is for a full summary, a list of every case or a count, and takes as long
 * as reading everything. It needs recall, and a chat template. */
LW_API lw_status lw_conversation_send_whole(lw_conversation *conversation, const lw_chat_part *parts,
                                            size_t count);

/* As lw_conversation_send(), for the results of the last reply's calls, in their order: 64 at most. Each is a
 * text or a file, whose `source` is the tool's name. The user's last question is looked up after them. */
LW_API lw_status lw_conversation_send_results(lw_conversation *conversation, const lw_chat_part *results,
                                              size_t count);

/* For raw text: as lw_stream_recall(). The passages are forgotten once there has been a reply, and more is
 * written or recalled. */
LW_API lw_status lw_conversation_recall(lw_conversation *conversation, const char *question, size_t length);

/* As lw_stream_generate(), but `starts_text` is not used. Unless the text is raw, a reply must be due. None
 * is once it has ended, or after a write, a save, a snapshot or an undo. */
LW_API lw_status lw_conversation_reply(lw_finish *finish, lw_conversation *conversation,
                                       const lw_generate_options *options);

typedef struct lw_reply_step {
    size_t size;
    lw_token token;   /* or -1 */
    lw_finish finish; /* if it is the last */
    bool is_last;
    const char *text; /* as lw_reply_fn has it, and valid until the conversation's next call */
    size_t length;
    const char *reasoning; /* likewise */
    size_t reasoning_length;
} lw_reply_step;

#define LW_REPLY_STEP_INIT                                                                                   \
    {                                                                                                        \
        sizeof(lw_reply_step), -1, LW_FINISH_END, false, NULL, 0, NULL, 0                                    \
    }

/* The same, a token at a time. The first call generates nothing, so it may come before the message, to check
 * the options; and if those have a schema, the next message that is sent then asks the model to keep to it.
 * They must last as long as steps are taken. The reply may be left at any step. */
LW_API lw_status lw_conversation_begin_reply(lw_conversation *conversation,
                                             const lw_generate_options *options);
LW_API lw_status lw_conversation_step(lw_reply_step *out, lw_conversation *conversation);

/* A whole call of a tool in the latest reply, or false if it has no more. The arguments are a JSON object
 * that fits the tool's schema. The strings are valid until the conversation changes. */
LW_API bool lw_conversation_get_call(const char **name, const char **arguments,
                                     const lw_conversation *conversation, size_t index);

/* Takes the place of the conversation's seed. LW_ANY_SEED draws one, unless it has one. */
LW_API lw_status lw_conversation_seed(lw_conversation *conversation, uint64_t seed);

/* Restarts the random numbers for the reply that is due, as lw_stream_seed() does. */
LW_API lw_status lw_conversation_seed_reply(lw_conversation *conversation, uint64_t seed);

/* With `undoes`. A step is one call that wrote parts, with its reply. The first forgets the latest step. The
 * second forgets only its reply, if the step was a send, so that another is due, with other random numbers.
 *
 * A folded state cannot be rewound, so the journal is then read again from the nearest snapshot, with the
 * same bits. Any call that reads does that first. The third does only that, and goes on after LW_CANCELLED.
 */
LW_API lw_status lw_conversation_undo(lw_conversation *conversation);
LW_API lw_status lw_conversation_retry(lw_conversation *conversation);
LW_API lw_status lw_conversation_catch_up(lw_conversation *conversation);

/* Forgets all that was read and said. The file stays as it is until it is saved. */
LW_API void lw_conversation_reset(lw_conversation *conversation);

/* The first words of a turn's message and reply. Turns count from 1, and only the last 30 are known: false
 * for any other. The strings are valid until the conversation changes. */
LW_API bool lw_conversation_get_turn(const char **message, const char **reply,
                                     const lw_conversation *conversation, uint64_t turn);

/* To `path` or, if that is NULL, to the conversation's own file. As lw_stream_save(), whose flags it takes;
 * and it is refused if another conversation has the file, or another program has changed it meanwhile. */
LW_API lw_status lw_conversation_save(lw_conversation *conversation, const char *path, uint64_t flags);

/* As lw_snapshot, for a conversation that has no journal. */
typedef struct lw_conversation_snapshot lw_conversation_snapshot;

LW_API lw_status lw_conversation_snapshot_take(lw_conversation_snapshot **out, lw_conversation *conversation);
LW_API lw_status lw_conversation_snapshot_restore(lw_conversation *conversation,
                                                  const lw_conversation_snapshot *snapshot);
LW_API void lw_conversation_snapshot_free(lw_conversation_snapshot *snapshot);

#endif
