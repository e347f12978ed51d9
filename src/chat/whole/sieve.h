/* Whether one entry is among those that a question asks for. */
#ifndef LW_CHAT_WHOLE_SIEVE_H
#define LW_CHAT_WHOLE_SIEVE_H

#include "chat/whole/aside.h"

typedef struct lw_sieve {
    lw_aside *aside;
    char *test;  /* the question, as one about a single line */
    char *words; /* if the model cannot judge lines, what they are searched for instead; or else NULL */
    bool looks_twice;
    float bar; /* for the odds at the second look */
} lw_sieve;

/* Close it whether or not this succeeds. */
lw_status lw_sieve_open(lw_sieve *out, lw_aside *aside, const char *question);
void lw_sieve_close(lw_sieve *sieve);

/* `header` names the columns of a table's row, or is NULL. */
lw_status lw_sieve_try(bool *passes, const lw_sieve *sieve, const char *line, const char *header);

/* Whether a line asks something of the model, rather than telling it something. */
lw_status lw_sieve_is_request(bool *out, const lw_sieve *sieve, const char *line);

/* Whether the line has the starts of at least half of the longer words, in either case. */
bool lw_has_words(const char *line, const char *words);

#endif
