#include "stream/recall/related.h"

#include <math.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "model/likeness.h"
#include "tokenizer/tokenizer.h"

enum {
    LEAST_LETTERS = 3,
    MOST_WORD_BYTES = 64
};

/* Of a word's score with itself: what unrelated words reach. */
static const float chance = 0.15F;

typedef struct word_batch {
    const lw_model *model;
    size_t count;
    lw_token tokens[LW_TAPE_MAX_KIN];
    lw_tape_kin *words[LW_TAPE_MAX_KIN];
} word_batch;

/* The word that a token spells after a space, with no capital or sign; or an empty string. */
static lw_string word_of(const lw_vocabulary *vocabulary, lw_token token)
{
    lw_string text =
        lw_vocabulary_holds(vocabulary, token) ? lw_vocabulary_bytes(vocabulary, token) : (lw_string){"", 0};
    bool is_word =
        text.length > LEAST_LETTERS && text.text[0] == ' ' && lw_utf8_is_valid(text.text, text.length);
    for (size_t i = 1; i < text.length && is_word; i++) {
        is_word = (text.text[i] >= 'a' && text.text[i] <= 'z') || (uint8_t)text.text[i] >= 0x80U;
    }
    return is_word ? (lw_string){text.text + 1, text.length - 1} : (lw_string){"", 0};
}

static void keep_nearest(void *user, size_t index, const float *scores)
{
    const word_batch *batch = user;
    const lw_vocabulary *vocabulary = &batch->model->tokenizer->vocabulary;
    lw_tape_kin *kin = batch->words[index];
    float own = scores[batch->tokens[index]];
    float least = chance * own;
    for (lw_token token = 0; (size_t)token < batch->model->candidates && own > 0; token++) {
        lw_string word = scores[token] > least ? word_of(vocabulary, token) : (lw_string){"", 0};
        if (word.length == 0 || token == batch->tokens[index]) {
            continue;
        }
        /* Until the end, `likeness` holds the scores. */
        kin->count = lw_min(kin->count + 1, LW_TAPE_MAX_OTHERS);
        size_t at = kin->count - 1;
        for (; at > 0 && kin->likeness[at - 1] < scores[token]; at--) {
            kin->others[at] = kin->others[at - 1];
            kin->likeness[at] = kin->likeness[at - 1];
        }
        kin->others[at] = word;
        kin->likeness[at] = scores[token];
        least = kin->count == LW_TAPE_MAX_OTHERS ? kin->likeness[kin->count - 1] : least;
    }
    for (size_t i = 0; i < kin->count; i++) {
        kin->likeness[i] = fminf(1, (kin->likeness[i] / own - chance) / (1 - chance));
    }
}

void lw_related_find(void *user, lw_tape_kin *words, size_t count)
{
    word_batch batch = {.model = ((const lw_related *)user)->model};
    for (lw_tape_kin *kin = words; kin < words + count && batch.model->tokenizer; kin++) {
        char spaced[1 + MOST_WORD_BYTES] = {' '};
        if (kin->word.length > MOST_WORD_BYTES) {
            continue;
        }
        memcpy(spaced + 1, kin->word.text, kin->word.length);
        lw_token token =
            lw_vocabulary_find(&batch.model->tokenizer->vocabulary, spaced, kin->word.length + 1);
        if (token != LW_NO_TOKEN && (size_t)token < batch.model->candidates) {
            batch.tokens[batch.count] = token;
            batch.words[batch.count++] = kin;
        }
    }
    if (lw_model_compare_tokens(batch.model, batch.tokens, batch.count, keep_nearest, &batch) != LW_OK) {
        for (size_t i = 0; i < count; i++) {
            words[i].count = 0;
        }
    }
}
