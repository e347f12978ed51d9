/* The results of `eval recall`, by task and depth: as a table, and as JSON. */
#ifndef LW_CLI_SCORES_H
#define LW_CLI_SCORES_H

#include <jansson.h>

#include "cli/eval/quiz.h"
#include "cli/term/console.h"

/* The trials of one length, all answered. */
typedef struct cli_round {
    const cli_trial *trials;
    size_t count;
    size_t bands;
} cli_round;

void cli_print_scores(cli_round round, cli_say_fn say);

/* An object, or NULL. */
json_t *cli_json_scores(cli_round round);

#endif
