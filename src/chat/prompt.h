/* The events of a whole history, for a client that sends all of it each time. They are kept, so that they can
 * name states and be played from any of those. feeder.h is the composer's other front. */
#ifndef LW_CHAT_PROMPT_H
#define LW_CHAT_PROMPT_H

#include "base/meter.h"
#include "chat/composer.h"
#include "chat/player.h"
#include "chat/setup.h"

/* Start it as zeros, but for the first four members. Free it whether or not composing it succeeds. */
typedef struct lw_prompt {
    lw_meter *meter;         /* is asked for all that the prompt, and composing it, take; or NULL */
    bool is_whole;           /* its question is put to the whole tape */
    bool is_scored;          /* raw text that is read as it is, with no skimming or recall */
    const lw_schema *schema; /* that a chat's last message asks the reply to fit; or NULL */

    lw_stream_options options; /* of its stream */
    size_t unpinned;           /* tokens of the system prompt that had no room among the pinned ones */
    uint64_t turn;             /* of the reply */
    lw_reply_form form;        /* of the reply */
    bool starts_text;          /* the reply is a text of its own, and does not go on with the last words */

    lw_token *tokens;
    size_t count;
    size_t capacity;
    lw_event_list events;

    /* Where other prompts are likely to part from this one. */
    size_t history_end;     /* of the messages before the last */
    size_t last_part_start; /* of the last message, if that has several sources */
    size_t question_end;    /* of the last message */
    size_t recall_start;    /* of passages, which the next turn will not have; 0 if there is no look-up */
} lw_prompt;

void lw_prompt_free(lw_prompt *prompt);

/* The parts are text. Those of one message must lie one after another, so that a long one is never copied. A
 * last message of the assistant is left open. Only the last question is looked up: where it stands
 * or, if results of tools follow it, after the last of those. The system prompt and the tools are pinned as
 * far as the model and the options leave room, since no caller can be asked. */
lw_status lw_prompt_compose_chat(lw_prompt *prompt, const lw_chat_setup *setup,
                                 const lw_chat_message *messages, size_t count);

/* Raw text, which gets a BOS and is its own question, or tokens. */
lw_status lw_prompt_compose_raw(lw_prompt *prompt, const lw_chat_setup *setup, const lw_chat_part *part);

/* How many of the tokens between two positions are skimmed. */
size_t lw_prompt_count_skimmed(const lw_prompt *prompt, size_t start, size_t end);

/* For those of a reply. */
lw_status lw_prompt_add_tokens(lw_prompt *prompt, const lw_token *tokens, size_t count);

/* Plays the events at the player's position, and then the tokens up to the next event or `end`, if there are
 * any. `next_event` starts at 0. `on_progress` is as for lw_player_play(). */
lw_status lw_prompt_play(const lw_prompt *prompt, size_t *next_event, size_t end, lw_player *player,
                         lw_progress_fn on_progress, void *user);

#endif
