#include "cli/eval/bm25.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "cli/eval/filler.h"
#include "tokenizer/tokens.h"

enum {
    LEAST_TOKENS = 44,     /* a piece ends with the sentence that passes this */
    LONGEST_SENTENCE = 512 /* in bytes; a longer one is cut */
};

/* Anserini's defaults. */
static const double k1 = 0.9;
static const double b = 0.4;

typedef struct cli_piece {
    cli_span bytes;
    cli_span words;
    size_t tokens;
    double score;
} cli_piece;

static size_t next_sentence(const char *text, size_t length)
{
    length = cli_sentence_length(text, lw_utf8_fit(text, length, LONGEST_SENTENCE));
    const char *stop = memmem(text, length, "。", strlen("。"));
    return stop ? (size_t)(stop - text) + strlen("。") : length;
}

lw_status cli_bm25_index(cli_bm25 *out, lw_string text, const lw_tokenizer *tokenizer)
{
    *out = (cli_bm25){0};
    for (size_t at = 0; at < text.length;) {
        cli_piece piece = {{at, at}, .words = {out->words.count, 0}};
        for (size_t length = 0; at < text.length && piece.tokens < LEAST_TOKENS; at += length) {
            length = next_sentence(text.text + at, text.length - at);
            LW_TRY(lw_encode_sequel(tokenizer, text.text + at, length, lw_token_count_add, &piece.tokens));
        }
        lw_string words = {text.text + piece.bytes.start, at - piece.bytes.start};
        LW_TRY(cli_words_add(&out->words, words, CLI_WORD_STEM));
        piece.bytes.end = at;
        piece.words.end = out->words.count;
        LW_TRY(LW_RESERVE(out->pieces, out->capacity, out->count + 1));
        out->pieces[out->count++] = piece;
    }
    out->chosen = lw_alloc(out->count + 1, sizeof *out->chosen);
    return out->chosen ? LW_OK : LW_ERROR_MEMORY;
}

void cli_bm25_free(cli_bm25 *index)
{
    free(index->pieces);
    free(index->words.items);
    free(index->chosen);
    *index = (cli_bm25){0};
}

static void add_scores(cli_bm25 *index, uint64_t word)
{
    cli_piece *end = index->pieces + index->count;
    double holders = 0;
    for (const cli_piece *piece = index->pieces; piece < end; piece++) {
        holders += cli_words_count(&index->words, piece->words.start, piece->words.end, word) > 0;
    }
    double idf = log(1 + ((double)index->count - holders + 0.5) / (holders + 0.5));
    for (cli_piece *piece = index->pieces; piece < end && holders > 0; piece++) {
        double times = (double)cli_words_count(&index->words, piece->words.start, piece->words.end, word);
        double size =
            (double)((piece->words.end - piece->words.start) * index->count) / (double)index->words.count;
        piece->score += idf * times * (k1 + 1) / (times + k1 * (1 - b + b * size));
    }
}

static int by_place(const void *left, const void *right)
{
    const cli_piece *one = left;
    const cli_piece *other = right;
    return (one->bytes.start > other->bytes.start) - (one->bytes.start < other->bytes.start);
}

static int by_score(const void *left, const void *right)
{
    const cli_piece *one = left;
    const cli_piece *other = right;
    return one->score == other->score ? by_place(one, other)
                                      : (one->score < other->score) - (one->score > other->score);
}

static void choose(cli_bm25 *index, size_t budget)
{
    qsort(index->pieces, index->count, sizeof(cli_piece), by_score);
    size_t taken = 0;
    for (size_t i = 0; i < index->count && index->pieces[i].score > 0; i++) {
        cli_piece piece = index->pieces[i];
        if (piece.tokens <= budget) {
            budget -= piece.tokens;
            index->pieces[i] = index->pieces[taken];
            index->pieces[taken++] = piece;
        }
    }
    qsort(index->pieces, taken, sizeof(cli_piece), by_place);
    for (const cli_piece *piece = index->pieces; piece < index->pieces + taken; piece++) {
        if (piece > index->pieces && piece[-1].bytes.end == piece->bytes.start) {
            index->chosen[index->chosen_count - 1].end = piece->bytes.end;
        } else {
            index->chosen[index->chosen_count++] = piece->bytes;
        }
    }
}

lw_status cli_bm25_search(cli_bm25 *index, lw_string question, size_t budget)
{
    index->chosen_count = 0;
    for (size_t i = 0; i < index->count; i++) {
        index->pieces[i].score = 0;
    }
    cli_words asked = {0};
    lw_status status = cli_words_add(&asked, question, CLI_WORD_STEM);
    for (size_t i = 0; i < asked.count; i++) {
        if (cli_words_count(&asked, 0, i, asked.items[i]) == 0) {
            add_scores(index, asked.items[i]);
        }
    }
    free(asked.items);
    if (index->count > 0) {
        choose(index, budget);
    }
    return status;
}
