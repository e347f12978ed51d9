/* A list or a count. The model says yes or no to each entry by itself, so it can neither skip one nor make
 * one up, and the counting is not left to it. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "chat/whole/pass.h"
#include "stream/recall/source.h"

enum {
    TEST_TOKENS = 64,
    LEAST_REWORDING_TOKENS = 384, /* the examples, a question and its test */
    FRAME_TOKENS = 96             /* of the notes, around the list */
};

#define TEST_OPENING "Does this line"

#define REWORDING                                                                                            \
    "A file is searched line by line. Turn the request into a yes-or-no question about one line. Keep all "  \
    "of its conditions, and add none.\n\n"                                                                   \
    "Request: List all the parcels that were sent back.\n"                                                   \
    "Question: Does this line show a parcel that was sent back?\n\n"                                         \
    "Request: How many times did Maria call after midnight?\n"                                               \
    "Question: Does this line show Maria calling after midnight?\n\n"                                        \
    "Request: Which patients had a fever? Give me their names in a table.\n"                                 \
    "Question: Does this line show a patient who had a fever?\n\n"                                           \
    "Request: Trouve chaque plainte.\n"                                                                      \
    "Question: Does this line show a complaint?\n\n"                                                         \
    "Request: Why was the match put off?\n"                                                                  \
    "Question: Does this line say why the match was put off?\n\n"                                            \
    "Request: %s"

typedef struct listing {
    lw_whole_pass *pass;
    char *test; /* the question, as one about a single entry */
    char *list;
    size_t tokens; /* of that */
    uint64_t listed;
    uint64_t found;
    bool is_counted; /* the line that the latest entry is part of */
} listing;

/* A small model judges far better when it is asked plainly than when it is asked what a request wants. */
static lw_status word_test(listing *l)
{
    lw_whole_pass *pass = l->pass;
    char *rest = NULL;
    if (pass->aside.capacity >= LEAST_REWORDING_TOKENS) {
        char *message = lw_format(REWORDING, pass->question);
        lw_status status = message ? lw_aside_write(&rest, &pass->aside, message, "Question: " TEST_OPENING,
                                                    TEST_TOKENS, "\n")
                                   : LW_ERROR_MEMORY;
        free(message);
        LW_TRY(status);
    }
    const char *end = rest ? strchr(rest, '?') : NULL;
    l->test = end && end > rest ? lw_format(TEST_OPENING " %.*s?", (int)(end - rest), rest)
                                : lw_format(TEST_OPENING " show what this asks for: \"%s\"?", pass->question);
    free(rest);
    return l->test ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status judge(float *odds, listing *l)
{
    char *message =
        lw_format("%s Answer Yes or No.\n\nLine: %s\n\n%s", l->test, l->pass->entry.text, l->test);
    lw_status status = message ? lw_aside_judge(odds, &l->pass->aside, message) : LW_ERROR_MEMORY;
    free(message);
    return status;
}

static lw_status add_case(listing *l)
{
    if (l->listed < l->found++) {
        return LW_OK;
    }
    char *item = lw_format("%" PRIu64 ". %s\n", l->found, l->pass->entry.text);
    size_t tokens = 0;
    lw_status status = item ? lw_aside_count_tokens(&tokens, &l->pass->aside, item) : LW_ERROR_MEMORY;
    if (status == LW_OK && l->tokens + tokens + FRAME_TOKENS <= l->pass->room) {
        l->tokens += tokens;
        l->listed++;
        status = lw_append(&l->list, "%s", item);
    }
    free(item);
    return status;
}

static lw_status find_cases(listing *l)
{
    lw_whole_pass *pass = l->pass;
    const lw_text_entry *entry = &pass->entry;
    LW_TRY(lw_whole_pass_begin(pass));
    while (*entry->text) {
        float odds = 0;
        l->is_counted = l->is_counted && entry->is_rest;
        if (!l->is_counted && !lw_is_reply_source(entry->source)) {
            LW_TRY(judge(&odds, l));
        }
        if (odds > 0) {
            l->is_counted = true;
            LW_TRY(add_case(l));
        }
        LW_TRY(lw_whole_pass_advance(pass));
    }
    return LW_OK;
}

static lw_status write_notes(const listing *l)
{
    char **notes = &l->pass->notes;
    if (l->found == 0) {
        return lw_append(notes, "Every line was checked, and none matches. The count is 0.");
    }
    LW_TRY(lw_append(notes, "Every line was checked. These match:\n\n%s\nThe count is %" PRIu64 ".",
                     l->list ? l->list : "", l->found));
    return l->listed == l->found
               ? lw_append(notes, " If a list is asked for, copy all %" PRIu64 " lines in full.", l->found)
               : lw_append(notes, " The list is cut: it has only the first %" PRIu64 ". Say so.", l->listed);
}

lw_status lw_list_cases(lw_whole_pass *pass)
{
    listing l = {.pass = pass};
    LW_TRY(lw_aside_open(&pass->aside, pass->stream, pass->format, 1024, &pass->headway));
    lw_status status = word_test(&l);
    status = status == LW_OK ? find_cases(&l) : status;
    status = status == LW_OK ? write_notes(&l) : status;
    free(l.test);
    free(l.list);
    return status;
}
