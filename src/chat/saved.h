/* Where a conversation stands, apart from its stream, and the metadata that says so in the note of a state
 * file: the JSON of docs/formats.md. */
#ifndef LW_CHAT_SAVED_H
#define LW_CHAT_SAVED_H

#include <longwave/conversation.h>

#include "chat/journal.h"
#include "formats/json.h"
#include "grammar/reply.h"
#include "tape/tape.h"

enum {
    LW_RECENT_TURNS = 30,
    LW_MOST_REPLY_BYTES = 1 << 20 /* that are kept for a template to rewrite */
};

/* The first words of a text, on one line. */
typedef struct lw_gist {
    char text[80];
} lw_gist;

void lw_gist_add(lw_gist *gist, const char *text, size_t length);

typedef enum lw_reply_fate {
    LW_REPLY_STAYS,     /* as it was generated */
    LW_REPLY_WILL_GO,   /* the template wants it in another form, but it is still in the stream */
    LW_REPLY_TAKEN_BACK /* the next turn starts by reading it in that form */
} lw_reply_fate;

typedef struct lw_last_reply {
    bool is_due; /* or under way */
    lw_reply_fate fate;
    lw_thought_start thought;
    bool follows_results; /* so it stays */
    bool ends_in_space;
    uint64_t length; /* of its text, unless it stays; may be more than was kept */
    uint64_t retries;
    lw_journal_place start;
} lw_last_reply;

/* It holds no pointer, so that a journal can keep it. */
typedef struct lw_chat_state {
    uint64_t turns; /* that have begun */
    bool is_open;   /* the user's message has not ended, so more text joins it */
    lw_last_reply reply;
    bool awaits_reply; /* passages were recalled for raw text, and must stay until it has had one */

    char question[LW_TAPE_QUESTION_BYTES + 1]; /* the last, if there are tools, for after their results */

    uint64_t steps; /* that can be undone */
    lw_journal_place last_step;

    /* Each at the remainder of its turn. */
    lw_gist messages[LW_RECENT_TURNS];
    lw_gist replies[LW_RECENT_TURNS];
} lw_chat_state;

bool lw_is_recent(const lw_chat_state *state, uint64_t turn);

/* As a file and the command line spell these values. Each list ends with NULL. */
extern const char *const lw_weight_names[];
extern const char *const lw_attention_names[];
extern const char *const lw_switch_names[];
extern const char *const lw_thinking_names[];

typedef struct lw_saved_chat {
    const char *model;
    const char *revision;
    lw_weights weights;
    lw_conversation_options options; /* only the seed, and those that a state is bound to */
    lw_string chat_template;         /* the source, or NULL for the model's own */
    lw_chat_state state;
    lw_string reply; /* that was taken back, or NULL */
    lw_json json;    /* owns the strings of one that was parsed */
} lw_saved_chat;

/* A string to be freed. */
lw_status lw_saved_chat_print(char **out, const lw_saved_chat *saved);

/* `path` is for messages, and must outlive the result. Free that whether or not this succeeds. */
lw_status lw_saved_chat_parse(lw_saved_chat *out, char *text, size_t length, const char *path);
void lw_saved_chat_free(lw_saved_chat *saved);

/* The given options, with the saved ones in place, whose strings they borrow. Refuses any that disagrees. A
 * size that was left to its default can only be compared once there is a `state`, which may be NULL. */
lw_status lw_saved_chat_adopt(lw_conversation_options *out, const lw_saved_chat *saved,
                              const lw_conversation_options *given, const lw_stream_info *state);

/* Fails, and says that the file has another value for this option. `value` is NULL if it has none, and empty
 * if it is not to be shown. */
lw_status lw_refuse_option(const lw_conversation_options *given, const char *option, const char *value);

#endif
