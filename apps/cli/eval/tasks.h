/* The tasks of `eval recall`: how their facts and questions are worded, and how a reply is scored. */
#ifndef LW_CLI_TASKS_H
#define LW_CLI_TASKS_H

#include <longwave/common.h>

#include "cli/term/wording.h"

typedef enum cli_task_id {
    CLI_TASK_SINGLE,
    CLI_TASK_KEYS,
    CLI_TASK_VALUES,
    CLI_TASK_CHANGED,
    CLI_TASK_REWORDED,
    CLI_TASK_SYNONYMS,
    CLI_TASK_COUNT
} cli_task_id;

enum {
    CLI_MOST_FACTS = 4, /* that go with one question */
    CLI_VALUE_DIGITS = 6,
    CLI_LEAST_VALUE = 100000,
    CLI_MOST_VALUE = 999999
};

/* Ends with NULL. */
extern const char *const cli_task_names[CLI_TASK_COUNT + 1];

/* In the wordings, @ stands for the key and # for the value. */
typedef struct cli_task {
    const char *fact;
    const char *other_fact; /* NULL if the others are worded alike */
    const char *question;
    const char *opening; /* of the reply */
    size_t others;       /* facts besides the one at the question's depth */
    size_t answers;      /* how many of the facts have a value that the reply must name */
    bool look_alike;     /* the others have keys of their own, and lie anywhere; else they lie before it */
} cli_task;

extern const cli_task cli_tasks[CLI_TASK_COUNT];

lw_phrase cli_task_fill(const char *wording, const char *key, uint32_t value);

/* Moves `*text` past its next run of digits. The value is 0 unless the run has CLI_VALUE_DIGITS of them.
 * Returns false if there is no run. */
bool cli_next_number(uint32_t *value, const char **text);

/* From 0 to 1. A single answer must be the reply's first number; of several, the share that is named. */
double cli_score_reply(const char *reply, const uint32_t *answers, size_t count);

/* Whether no more of the reply could change its score. */
bool cli_reply_is_settled(const char *reply, const uint32_t *answers, size_t count);

#endif
