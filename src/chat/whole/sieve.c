#include "chat/whole/sieve.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"

enum {
    TEST_TOKENS = 64,
    LEAST_REWORDING_TOKENS = 384, /* the examples, a question and its test */
    LEAST_WORD_BYTES = 4,
    STEM_BYTES = 4
};

#define TEST_OPENING "Does this line"

#define REWORDING                                                                                            \
    "A file is searched line by line. Turn the request into a yes-or-no question about a single case in "    \
    "one line. Keep all of its conditions, and add none.\n\n"                                                \
    "Request: List all the parcels that were sent back.\n"                                                   \
    "Question: Does this line show a parcel that was sent back?\n\n"                                         \
    "Request: How many trains were late?\n"                                                                  \
    "Question: Does this line show a train that was late?\n\n"                                               \
    "Request: Which patients had a fever? Give me their names in a table.\n"                                 \
    "Question: Does this line show a patient who had a fever?\n\n"                                           \
    "Request: Quel est le nombre de plaintes ?\n"                                                            \
    "Question: Does this line show a complaint?\n\n"                                                         \
    "Request: Why was the match put off?\n"                                                                  \
    "Question: Does this line say why the match was put off?\n\n"                                            \
    "Request: How many times did Maria call after midnight?\n"                                               \
    "Question: Does this line show Maria calling after midnight?\n\n"                                        \
    "Request: %s"

static lw_status weigh(float *odds, lw_aside *aside, const char *before, const char *line, const char *header,
                       const char *test, const char *after)
{
    char *message =
        lw_format("%s%s%s%s%sLine: %s\n\n%s%s", before, *before ? " Answer Yes or No.\n\n" : "",
                  header ? "Columns: " : "", header ? header : "", header ? "\n" : "", line, test, after);
    lw_status status = message ? lw_aside_judge(odds, aside, message) : LW_ERROR_MEMORY;
    free(message);
    return status;
}

/* The test stands on both sides of the line: with either alone, models misjudge more. */
static lw_status judge(bool *yes, lw_aside *aside, const char *test, const char *line, const char *header)
{
    float odds = 0;
    LW_TRY(weigh(&odds, aside, test, line, header, test, ""));
    *yes = odds > 0;
    return LW_OK;
}

static lw_status weigh_strictly(float *odds, lw_aside *aside, const char *test, const char *line,
                                const char *header)
{
    return weigh(odds, aside, "", line, header, test,
                 " Answer Yes only if that is certain from the line alone, and otherwise No.");
}

/* Too small a model gives every line the same answer. An eager one takes a mention for a case, so what it
 * passes gets a stricter look, with the bar halfway between its odds for those two. */
static lw_status try_model(bool *judges, lw_sieve *sieve)
{
    static const char test[] = TEST_OPENING " show a door that was left open?";
    static const char plain[] = "21:40 alarm: the back door was left open";
    static const char mention[] = "21:50 panel started, door_open_limit=60s";
    bool of_case = false;
    bool of_other = false;
    LW_TRY(judge(&of_case, sieve->aside, test, plain, NULL));
    LW_TRY(judge(&of_other, sieve->aside, test, "21:45 boiler: the water is at 60 degrees", NULL));
    *judges = of_case && !of_other;
    LW_TRY(*judges ? judge(&sieve->looks_twice, sieve->aside, test, mention, NULL) : LW_OK);
    if (sieve->looks_twice) {
        float odds[2] = {0};
        LW_TRY(weigh_strictly(&odds[0], sieve->aside, test, plain, NULL));
        LW_TRY(weigh_strictly(&odds[1], sieve->aside, test, mention, NULL));
        sieve->looks_twice = odds[0] > 0 && odds[1] < 0;
        sieve->bar = (odds[0] + odds[1]) / 2;
    }
    return LW_OK;
}

/* Gives what follows TEST_OPENING, up to its question mark; or NULL if the model wrote no such thing. */
static lw_status reword(char **rest, lw_aside *aside, const char *question)
{
    if (aside->capacity < LEAST_REWORDING_TOKENS) {
        return LW_OK;
    }
    char *message = lw_format(REWORDING, question);
    lw_status status =
        message ? lw_aside_write(rest, aside, message, "Question: " TEST_OPENING, TEST_TOKENS, "\n")
                : LW_ERROR_MEMORY;
    free(message);
    LW_TRY(status);
    char *end = strchr(*rest, '?');
    if (end && end > *rest) {
        *end = '\0';
    } else {
        free(*rest);
        *rest = NULL;
    }
    return LW_OK;
}

lw_status lw_sieve_open(lw_sieve *out, lw_aside *aside, const char *question)
{
    *out = (lw_sieve){.aside = aside};
    bool judges = false;
    char *rest = NULL;
    LW_TRY(try_model(&judges, out));
    LW_TRY(reword(&rest, aside, question));
    out->test = rest ? lw_format(TEST_OPENING " %s?", rest)
                     : lw_format(TEST_OPENING " show what this asks for: \"%s\"?", question);
    if (!judges) {
        out->words = lw_format("%s", rest ? rest + strcspn(rest, " ") : question); /* without the verb */
    }
    free(rest);
    return out->test && (judges || out->words) ? LW_OK : LW_ERROR_MEMORY;
}

void lw_sieve_close(lw_sieve *sieve)
{
    free(sieve->test);
    free(sieve->words);
}

bool lw_has_words(const char *line, const char *words)
{
    static const char gaps[] = " \t,.;:!?\"'()";
    size_t sought = 0;
    size_t found = 0;
    for (const char *word = words; *word; word += strspn(word, gaps)) {
        size_t length = strcspn(word, gaps);
        char stem[STEM_BYTES + 1] = "";
        memcpy(stem, word, lw_min(length, STEM_BYTES));
        if (length >= LEAST_WORD_BYTES && strcmp(stem, "that") != 0) { /* which the rewording brings in */
            sought++;
            found += strcasestr(line, stem) != NULL;
        }
        word += length;
    }
    return found > 0 && 2 * found >= sought;
}

lw_status lw_sieve_try(bool *passes, const lw_sieve *sieve, const char *line, const char *header)
{
    if (sieve->words) {
        *passes = lw_has_words(line, sieve->words);
        return LW_OK;
    }
    LW_TRY(judge(passes, sieve->aside, sieve->test, line, header));
    if (*passes && sieve->looks_twice) {
        float odds = 0;
        LW_TRY(weigh_strictly(&odds, sieve->aside, sieve->test, line, header));
        *passes = odds > sieve->bar;
    }
    return LW_OK;
}

lw_status lw_sieve_is_request(bool *out, const lw_sieve *sieve, const char *line)
{
    *out = line[strlen(line) - 1] == '?';
    return *out || sieve->words
               ? LW_OK
               : judge(out, sieve->aside, "Is this line a question or an instruction?", line, NULL);
}
