#include "cli/eval/marks.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "cli/eval/words.h"

enum {
    ENOUGH_BYTES = 100
};

static const char function_words[] =
    "a an the of to in on at by for with from and or but as so not because is are was were be been being had "
    "has have do does did would could will he she it they his her its their him them that this these those "
    "who what which when where why how there then than";

static size_t overlap(cli_span wanted, const cli_span *spans, size_t count)
{
    size_t bytes = 0;
    for (const cli_span *span = spans; span < spans + count; span++) {
        size_t end = lw_min(span->end, wanted.end);
        bytes += end - lw_min(end, lw_max(span->start, wanted.start));
    }
    return bytes;
}

double cli_mark_found(const cli_question *question, const cli_span *spans, size_t count)
{
    cli_span answer = cli_span_of(json_object_get(question->json, "answer_span"));
    if (answer.end > 0) {
        return overlap(answer, spans, count) == answer.end - answer.start;
    }
    const json_t *evidence = json_object_get(question->json, "evidence");
    for (size_t i = 0; i < json_array_size(evidence); i++) {
        cli_span range = cli_span_of(json_array_get(evidence, i));
        if (overlap(range, spans, count) >= lw_min(ENOUGH_BYTES, lw_ceil_div(range.end - range.start, 2))) {
            return 1;
        }
    }
    return json_array_size(evidence) > 0 ? 0 : NAN;
}

/* One list holds the words that do not count, then the reply's, then an answer's. */
typedef struct marking {
    cli_words words;
    size_t reply;
    size_t answer;
} marking;

typedef lw_status (*compare_fn)(double *out, const marking *m);

static lw_status compare_words(double *out, const marking *m)
{
    size_t wanted = 0;
    size_t held = 0;
    for (size_t i = m->answer; i < m->words.count; i++) {
        uint64_t word = m->words.items[i];
        if (cli_words_count(&m->words, 0, m->reply, word) + cli_words_count(&m->words, m->answer, i, word) ==
            0) {
            wanted++;
            held += cli_words_count(&m->words, m->reply, m->answer, word) > 0;
        }
    }
    *out = wanted > 0 && 2 * held >= wanted;
    return LW_OK;
}

static lw_status compare_sequences(double *out, const marking *m)
{
    size_t columns = m->words.count - m->answer;
    size_t *longest = lw_alloc(columns + 1, sizeof *longest);
    LW_TRY(longest ? LW_OK : LW_ERROR_MEMORY);
    for (size_t i = m->reply; i < m->answer; i++) {
        for (size_t j = 1, diagonal = 0; j <= columns; j++) {
            size_t above = longest[j];
            bool is_same = m->words.items[i] == m->words.items[m->answer + j - 1];
            longest[j] = is_same ? diagonal + 1 : lw_max(above, longest[j - 1]);
            diagonal = above;
        }
    }
    *out = 2 * (double)longest[columns] / (double)lw_max(1, m->words.count - m->reply);
    free(longest);
    return LW_OK;
}

static lw_status mark_best(double *out, marking *m, const cli_question *question, lw_string reply,
                           cli_word_form form, compare_fn compare)
{
    LW_TRY(cli_words_add(&m->words, (lw_string){function_words, strlen(function_words)}, form));
    LW_TRY(cli_words_add(&m->words, question->words, form));
    m->reply = m->words.count;
    LW_TRY(cli_words_add(&m->words, reply, form));
    m->answer = m->words.count;
    const json_t *answers = json_object_get(question->json, "answers");
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *answer = json_array_get(answers, i);
        double score = 0;
        m->words.count = m->answer;
        LW_TRY(cli_words_add(&m->words, (lw_string){json_string_value(answer), json_string_length(answer)},
                             form));
        LW_TRY(compare(&score, m));
        *out = fmax(*out, score);
    }
    return LW_OK;
}

static lw_status mark(double *out, const cli_question *question, lw_string reply, cli_word_form form,
                      compare_fn compare)
{
    marking m = {0};
    *out = 0;
    lw_status status = mark_best(out, &m, question, reply, form, compare);
    free(m.words.items);
    return status;
}

lw_status cli_mark_right(double *out, const cli_question *question, lw_string reply)
{
    return mark(out, question, reply, CLI_WORD_START, compare_words);
}

lw_status cli_mark_rouge(double *out, const cli_question *question, lw_string reply)
{
    return mark(out, question, reply, CLI_WORD_WHOLE, compare_sequences);
}
