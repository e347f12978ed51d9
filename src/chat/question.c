#include "chat/question.h"

#include <string.h>

#include "base/numbers.h"
#include "base/utf8.h"

/* In bytes. The words of a text would drown a question's own, so few are taken; but a last line such as
 * "Answer:" asks nothing. */
enum {
    ALL_QUESTION = 512,
    LONGEST = 320,
    SHORTEST = 12
};

#define NOWHERE SIZE_MAX

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static lw_string tail_of(const lw_question_finder *finder)
{
    return (lw_string){finder->tail, lw_min(finder->length, sizeof finder->tail)};
}

static lw_string part(lw_string text, size_t start, size_t end)
{
    while (start < end && (is_blank(text.text[start]) || ((uint8_t)text.text[start] & 0xC0U) == 0x80U)) {
        start++;
    }
    while (end > start && is_blank(text.text[end - 1])) {
        end--;
    }
    return (lw_string){text.text + start, end - start};
}

static bool ends_with(lw_string text, size_t end, const char *ending)
{
    size_t length = strlen(ending);
    return end >= length && memcmp(text.text + end - length, ending, length) == 0;
}

/* Whether a sentence that asks ends here. One in quotes, an address or a line of code does not count. */
static bool asks_at(lw_string text, size_t end)
{
    bool is_apart = end == text.length || is_blank(text.text[end]);
    bool is_code = end >= 2 && text.text[end - 2] == ' ' && end < text.length && text.text[end] == ' ';
    return (is_apart && !is_code && (ends_with(text, end, "?") || ends_with(text, end, "؟"))) ||
           ends_with(text, end, "？");
}

/* The end of the last such sentence, or NOWHERE. */
static size_t find_asking(lw_string text, size_t earliest)
{
    for (size_t end = text.length; end > earliest; end--) {
        if (asks_at(text, end)) {
            return end;
        }
    }
    return NOWHERE;
}

/* The latest place that follows `mark`, among the LONGEST bytes before `end`; or NOWHERE. */
static size_t find_back(lw_string text, size_t end, const char *mark)
{
    for (size_t at = end - lw_min(end, SHORTEST); at > end - lw_min(end, LONGEST); at--) {
        if (ends_with(text, at, mark)) {
            return at;
        }
    }
    return NOWHERE;
}

/* Of the line that ends there or, if that is long, of the sentence. Failing both, of the last words. */
static size_t find_start(lw_string text, size_t end)
{
    static const char *const stops[] = {". ", "! ", "? ", "。", "！", "？"};
    size_t start = find_back(text, end, "\n");
    if (start != NOWHERE) {
        return start;
    }
    start = end - lw_min(end, LONGEST);
    for (size_t i = 0; i < LW_COUNT(stops) && start > 0; i++) {
        size_t at = find_back(text, end, stops[i]);
        start = at == NOWHERE ? start : lw_max(start, at);
    }
    return start;
}

static void add_to_tail(lw_question_finder *finder, const char *text, size_t length)
{
    size_t held = tail_of(finder).length;
    size_t added = lw_min(length, sizeof finder->tail);
    size_t kept = lw_min(held, sizeof finder->tail - added);
    memmove(finder->tail, finder->tail + held - kept, kept);
    memcpy(finder->tail + kept, text + length - added, added);
    finder->length += length;
}

/* Looks at the place before the tail's last byte. */
static void count_asking(lw_question_finder *finder)
{
    lw_string tail = tail_of(finder);
    if (asks_at(tail, tail.length - 1) && finder->asked++ == 0) {
        lw_string words = part(tail, find_start(tail, tail.length - 1), tail.length - 1);
        memcpy(finder->first_asked, words.text, words.length);
        finder->first_asked_length = words.length;
        finder->first_ends_line = tail.text[tail.length - 1] == '\n';
    }
}

void lw_question_finder_add(lw_question_finder *finder, const char *text, size_t length)
{
    if (finder->length < sizeof finder->head) {
        memcpy(finder->head + finder->length, text, lw_min(length, sizeof finder->head - finder->length));
    }
    size_t done = 0;
    lw_string tail = tail_of(finder);
    char last = (char)(tail.length > 0 ? tail.text[tail.length - 1] : ' ');
    for (size_t i = 0; i < length && finder->asked < 2; last = text[i++]) {
        if (last == '?' || (uint8_t)last == 0x9FU) { /* the other two marks end in that byte */
            add_to_tail(finder, text + done, i + 1 - done);
            done = i + 1;
            count_asking(finder);
        }
    }
    add_to_tail(finder, text + done, length - done);
}

/* A line that asks at the end of a long paragraph is the text's own if a blank line follows. */
static size_t find_last_question(lw_string tail)
{
    size_t end = find_asking(tail, tail.length - lw_min(tail.length, LONGEST));
    if (end == NOWHERE) {
        return NOWHERE;
    }
    size_t paragraph = find_back(tail, end + SHORTEST - 1, "\n\n");
    if (paragraph != NOWHERE) {
        return paragraph;
    }
    return memmem(tail.text + end, tail.length - end, "\n\n", 2) ? NOWHERE : find_start(tail, end);
}

/* The first paragraph, if it is short; or else the first line, if that asks. */
static lw_string find_opening(const lw_question_finder *finder)
{
    lw_string head = part((lw_string){finder->head, sizeof finder->head}, 0, sizeof finder->head);
    const char *end = memmem(head.text, head.length, "\n\n", 2);
    if (end) {
        return part(head, 0, (size_t)(end - head.text));
    }
    end = memchr(head.text, '\n', head.length);
    lw_string line = part(head, 0, end ? (size_t)(end - head.text) : 0);
    return asks_at(line, line.length) ? line : (lw_string){"", 0};
}

lw_question lw_find_question(const lw_question_finder *finder)
{
    lw_string tail = tail_of(finder);
    tail = part(tail, 0, tail.length);
    size_t start = finder->length <= ALL_QUESTION ? 0 : find_last_question(tail);
    if (start != NOWHERE) {
        return (lw_question){part(tail, start, tail.length), true};
    }
    lw_string opening = find_opening(finder);
    if (find_asking(opening, 0) != NOWHERE || ends_with(opening, opening.length, ":")) {
        return (lw_question){opening, false};
    }
    start = find_back(tail, tail.length, "\n\n");
    if (finder->asked == 1 && (start == NOWHERE || finder->first_ends_line)) {
        return (lw_question){{finder->first_asked, finder->first_asked_length}, false};
    }
    if (start == NOWHERE && opening.length > 0) {
        return (lw_question){opening, false};
    }
    return (lw_question){part(tail, start == NOWHERE ? find_start(tail, tail.length) : start, tail.length),
                         true};
}
