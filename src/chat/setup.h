/* What all the conversations with one model and one set of options share: their template and their state. */
#ifndef LW_CHAT_SETUP_H
#define LW_CHAT_SETUP_H

#include <longwave/conversation.h>
#include <longwave/recall.h>

#include "chat/layout.h"
#include "tokenizer/spelling.h"

/* It points into itself, so it must not move. */
typedef struct lw_chat_setup {
    const lw_model *model;
    lw_chat_template *custom; /* or NULL */
    lw_tools tools;
    lw_chat_format format;
    lw_stream_options stream; /* with nothing pinned */
    lw_recall_options recall;

    /* The template lays earlier replies out otherwise than they were generated. */
    bool rewrites;
    bool skims;
} lw_chat_setup;

/* Refuses a template file that cannot be used, with no need for a model. */
lw_status lw_chat_check_template(const lw_conversation_options *options);

/* Only the state's options, for a model that may be only described. It needs no closing. */
void lw_chat_setup_init(lw_chat_setup *out, const lw_model *model, const lw_conversation_options *options);

/* Adds the template: `source` if that is not NULL, or else that of the options, or else the tokenizer's. One
 * that does not work is no failure here, since raw text needs none. Close it whether or not this succeeds. */
lw_status lw_chat_setup_open(lw_chat_setup *setup, const lw_tokenizer *tokenizer,
                             const lw_conversation_options *options, lw_string source);
void lw_chat_setup_close(lw_chat_setup *setup);

/* Fails, and says what to do, unless the template can take a message as it arrives, in one turn or many. */
lw_status lw_chat_setup_check(const lw_chat_setup *setup, const lw_conversation_options *options);

/* Fails, and says why, unless a question can be put to the whole tape of a stream with so many slots. */
lw_status lw_chat_check_whole(size_t recall_slots, bool is_raw, const lw_observer *observer);

/* The tokens before the user's first word, which are to be pinned. None for raw text. */
lw_status lw_chat_count_pinned(uint32_t *out, const lw_chat_setup *setup,
                               const lw_conversation_options *options);

/* The options for a stream that pins so many, all of which must fit. */
lw_status lw_chat_plan(lw_stream_options *out, const lw_chat_setup *setup, uint32_t pinned,
                       const lw_conversation_options *options);

/* The seed of a reply's random numbers. Turns count from 1. */
uint64_t lw_reply_seed(uint64_t seed, uint64_t turn, uint64_t retries);

#endif
