/* What `eval recall` plants and asks, drawn from the seed, and what came of each question. */
#ifndef LW_CLI_QUIZ_H
#define LW_CLI_QUIZ_H

#include "cli/args/options.h"
#include "cli/eval/tasks.h"

enum {
    CLI_EXCERPT_BYTES = 1024, /* about 250 tokens of prose */
    CLI_REPLY_BYTES = 256
};

typedef struct cli_fact {
    lw_phrase sentence;
    uint32_t value;
    uint64_t due;     /* it goes in at the first sentence end after this many tokens */
    uint64_t planted; /* where it did */
} cli_fact;

typedef struct cli_answer {
    char reply[CLI_REPLY_BYTES];
    double score;
    uint64_t context; /* tokens before it */
} cli_answer;

typedef struct cli_trial {
    cli_task_id task;
    size_t length; /* an index into the settings' lengths */
    size_t band;
    lw_phrase question;
    lw_phrase opening;

    /* The one at the trial's depth, then the task's others. */
    cli_fact facts[CLI_MOST_FACTS];
    size_t fact_count;
    uint32_t answers[CLI_MOST_FACTS]; /* the values of the first of them */
    size_t answer_count;

    /* The text around the first fact, for the short context. */
    char excerpt[CLI_EXCERPT_BYTES + 1];
    size_t excerpt_length;
    bool excerpt_is_whole;

    cli_answer far;
    cli_answer near;
    double retrieved; /* the share of the answers that were in a recalled passage */
    double in_window; /* and that were among the window's tokens, which need no recall */
} cli_trial;

typedef struct cli_quiz {
    cli_trial *trials; /* by length, then task, then band */
    size_t trial_count;
    cli_fact **facts; /* of all trials, in the order in which they are due */
    size_t fact_count;
    uint8_t *values; /* a bit for each value, set if a fact has it */
} cli_quiz;

/* Free the quiz whether or not this succeeds. */
lw_status cli_quiz_draw(cli_quiz *out, const cli_settings *settings);
void cli_quiz_free(cli_quiz *quiz);

/* Whether the text has the value of any fact, as a whole number. */
bool cli_quiz_leaks(const cli_quiz *quiz, const char *text);

/* For qsort() on pointers to facts. */
int cli_compare_facts(const void *a, const void *b);

#endif
