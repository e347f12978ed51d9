/* Conversations with a tiny model. */
#ifndef LW_TESTS_TALKING_H
#define LW_TESTS_TALKING_H

#include <limits.h>

#include "stream/overhear.h"
#include "stream/saving.h"

typedef struct talk_stage {
    char *folder;
    lw_model *model;
    char templates[2][PATH_MAX]; /* the second rewrites replies */
    char story[PATH_MAX];        /* a text that does not fit the state */
} talk_stage;

/* For cmocka's groups. */
int talk_set_stage(void **state);
int talk_clear_stage(void **state);

/* With a small state, a seed and the guide. */
lw_conversation_options talk_options(const talk_stage *stage, bool rewrites);

lw_conversation *talk_start(const talk_stage *stage, lw_conversation_options options);

lw_status talk_write(lw_conversation *chat, const char *text);
lw_status talk_send(lw_conversation *chat, const char *text);

/* The reply that is due is these bytes, whatever the model has read. */
void talk_dictate(lw_conversation *chat, const char *text);

/* Sends the text, and samples a short reply. */
lw_status talk_say(lw_conversation *chat, const char *text);
lw_status talk_reply(lw_conversation *chat);

lw_status talk_write_file(lw_conversation *chat, const char *path);

lw_conversation_info talk_info(const lw_conversation *chat);

/* Seeded lines of words, with a token for each byte. To be released with free(), as the next one's items are.
 */
char *talk_make_text(size_t length, uint64_t seed);
lw_token_list talk_read_tape(const lw_conversation *chat);

/* An empty stream with the same sizes, but no recall and no guide. */
lw_stream *talk_plain_twin(const lw_conversation *chat);

/* Frees both. */
void talk_assert_same_files(const talk_stage *stage, lw_conversation *one, lw_conversation *other);

/* For lw_observer.is_cancelled. The first takes a uint64_t to count down. The second takes a pointer to a
 * conversation, or to NULL, and cancels while that has passages in its state. */
bool talk_count_down(void *user);
bool talk_once_shown(void *chat);

#endif
