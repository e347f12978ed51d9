/* Conversations with a tiny model. */
#ifndef LW_TESTS_TALKING_H
#define LW_TESTS_TALKING_H

#include <limits.h>

#include "stream/running.h"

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

/* Sends the text, and samples a short reply. */
lw_status talk_say(lw_conversation *chat, const char *text);
lw_status talk_reply(lw_conversation *chat);

lw_status talk_write_file(lw_conversation *chat, const char *path);

lw_conversation_info talk_info(const lw_conversation *chat);

#endif
