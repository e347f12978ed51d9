#include "cli/eval/tasks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

const char *const cli_task_names[] = {
    [CLI_TASK_SINGLE] = "single",   [CLI_TASK_KEYS] = "keys",         [CLI_TASK_VALUES] = "values",
    [CLI_TASK_CHANGED] = "changed", [CLI_TASK_REWORDED] = "reworded", [CLI_TASK_SYNONYMS] = "synonyms",
    [CLI_TASK_COUNT] = NULL,
};

const cli_task cli_tasks[] = {
    [CLI_TASK_SINGLE] = {.fact = "The secret code of the @ is #.",
                         .question = "What is the secret code of the @?",
                         .opening = "The secret code of the @ is",
                         .answers = 1},
    /* Worded as the single fact is, a small model names any one of the four values, even in a short context.
     */
    [CLI_TASK_KEYS] = {.fact = "The @ (#) is listed by its serial number.",
                       .question = "What is the serial number of the @?",
                       .opening = "It is the @ (",
                       .others = 3,
                       .answers = 1,
                       .look_alike = true},
    [CLI_TASK_VALUES] = {.fact = "One of the lucky numbers of the @ is #.",
                         .question = "What are all three lucky numbers of the @?",
                         .opening = "The three lucky numbers of the @ are",
                         .others = 2,
                         .answers = 3},
    [CLI_TASK_CHANGED] = {.fact = "The password of the @ has changed, and is now #.",
                          .other_fact = "The password of the @ is #.",
                          .question = "What is the password of the @ now?",
                          .opening = "The password of the @ is now",
                          .others = 1,
                          .answers = 1},
    [CLI_TASK_REWORDED] = {.fact = "To reach the @ by telephone, dial #.",
                           .question = "Which number should I call for the @?",
                           .opening = "For the @, you should call",
                           .answers = 1},
    [CLI_TASK_SYNONYMS] = {.fact = "The @ is registered under #.",
                           .question = "Which six-digit number does the @ have?",
                           .opening = "The six-digit number of the @ is",
                           .answers = 1},
};

lw_phrase cli_task_fill(const char *wording, const char *key, uint32_t value)
{
    lw_phrase phrase = {""};
    for (const char *c = wording; *c; c++) {
        if (*c == '@') {
            phrase = lw_phrase_of("%s%s", phrase.text, key);
        } else if (*c == '#') {
            phrase = lw_phrase_of("%s%" PRIu32, phrase.text, value);
        } else {
            phrase = lw_phrase_of("%s%c", phrase.text, *c);
        }
    }
    return phrase;
}

bool cli_next_number(uint32_t *value, const char **text)
{
    const char *start = *text + strcspn(*text, DIGITS);
    size_t length = strspn(start, DIGITS);
    *value = length == CLI_VALUE_DIGITS ? (uint32_t)strtoul(start, NULL, 10) : 0;
    *text = start + length;
    return length > 0;
}

static bool names(const char *reply, uint32_t answer)
{
    uint32_t value = 0;
    while (cli_next_number(&value, &reply)) {
        if (value == answer) {
            return true;
        }
    }
    return false;
}

double cli_score_reply(const char *reply, const uint32_t *answers, size_t count)
{
    if (count == 1) {
        uint32_t first = 0;
        return cli_next_number(&first, &reply) && first == answers[0];
    }
    size_t named = 0;
    for (size_t i = 0; i < count; i++) {
        named += names(reply, answers[i]);
    }
    return (double)named / (double)count;
}

bool cli_reply_is_settled(const char *reply, const uint32_t *answers, size_t count)
{
    size_t length = strlen(reply);
    if (length == 0 || strchr(DIGITS, reply[length - 1])) {
        return false;
    }
    return count == 1 ? strpbrk(reply, DIGITS) != NULL : cli_score_reply(reply, answers, count) == 1;
}
