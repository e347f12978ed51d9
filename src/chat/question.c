#include "chat/question.h"

#include <stdbool.h>
#include <string.h>

#include "base/numbers.h"

/* Of a question at the end of a long text, in bytes. The words of that text would drown a question's own, so
 * few are taken; but a last line such as "Answer:" asks nothing. */
enum {
    SHORTEST = 20,
    LONGEST = 256
};

void lw_tail_add(lw_tail *tail, const char *text, size_t length)
{
    size_t added = lw_min(length, sizeof tail->text);
    size_t kept = lw_min(tail->length, sizeof tail->text - added);
    memmove(tail->text, tail->text + tail->length - kept, kept);
    memcpy(tail->text + kept, text + length - added, added);
    tail->length = kept + added;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\n';
}

/* The last paragraph or, if that is long, the last sentence. Failing both, the last words. */
static size_t find_start(const char *text, size_t end)
{
    size_t earliest = end - lw_min(end, LONGEST);
    size_t sentence = 0;
    size_t word = earliest;
    for (size_t at = end - lw_min(end, SHORTEST); at > earliest && at >= 2; at--) {
        if (text[at - 1] == '\n' && text[at - 2] == '\n') {
            return at;
        }
        if (is_blank(text[at - 1])) {
            bool after_stop = text[at - 2] == '.' || text[at - 2] == '?' || text[at - 2] == '!';
            sentence = sentence == 0 && after_stop ? at : sentence;
            word = at;
        }
    }
    if (earliest == 0) {
        return 0;
    }
    return sentence > 0 ? sentence : word;
}

lw_question lw_find_question(const lw_tail *tail, size_t prompt_length)
{
    if (prompt_length > 0 && prompt_length <= tail->length) {
        return (lw_question){tail->text + tail->length - prompt_length, prompt_length};
    }
    size_t end = tail->length;
    while (end > 0 && is_blank(tail->text[end - 1])) {
        end--;
    }
    size_t start = find_start(tail->text, end);
    return (lw_question){tail->text + start, end - start};
}
