/* Where a conversation stands, apart from its stream. It holds no pointer, so that a journal can keep it. */
#ifndef LW_CLI_STANDING_H
#define LW_CLI_STANDING_H

#include "journal.h"

enum {
    CLI_RECENT_TURNS = 30,
    CLI_MOST_REPLY_BYTES = 1 << 20 /* that are kept for a template to rewrite */
};

/* The first words of a text, on one line. */
typedef struct cli_gist {
    char text[80];
} cli_gist;

typedef struct cli_turn_gist {
    cli_gist user;
    cli_gist assistant;
} cli_turn_gist;

typedef enum cli_reply_fate {
    CLI_REPLY_STAYS,     /* as it was generated */
    CLI_REPLY_WILL_GO,   /* the template wants it in another form, but it is still in the stream */
    CLI_REPLY_TAKEN_BACK /* the next turn starts by reading it in that form */
} cli_reply_fate;

typedef struct cli_last_reply {
    cli_reply_fate fate;
    bool ends_in_space;
    uint64_t length; /* of its text, unless it stays; may be more than was kept */
    uint64_t retries;
    cli_place start;
} cli_last_reply;

typedef struct cli_standing {
    uint64_t turns; /* that have begun */
    bool is_open;   /* the user's message has not ended, so more text joins it */
    cli_last_reply reply;

    uint64_t steps; /* that can be undone; see steps.h */
    cli_place last_step;

    cli_turn_gist recent[CLI_RECENT_TURNS];
} cli_standing;

/* Turns count from 1. Those from the first recent one up to the latest have a gist. */
uint64_t cli_first_recent_turn(const cli_standing *standing);
cli_turn_gist *cli_gist_of_turn(cli_standing *standing, uint64_t turn);

void cli_gist_add(cli_gist *gist, const char *text, size_t length);

#endif
