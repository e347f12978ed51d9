/* Which words of a message are looked up on the tape. */
#ifndef LW_CLI_QUESTION_H
#define LW_CLI_QUESTION_H

#include <stddef.h>

/* The end of a message of any length. Start it zeroed. */
typedef struct cli_tail {
    char text[512];
    size_t length;
} cli_tail;

void cli_tail_add(cli_tail *tail, const char *text, size_t length);

typedef struct cli_question {
    const char *text; /* in the tail */
    size_t length;
} cli_question;

/* The prompt, which is the message's last `prompt_length` bytes. With no prompt, or one that is too long to
 * be all question, it is the end of the message. */
cli_question cli_find_question(const cli_tail *tail, size_t prompt_length);

#endif
