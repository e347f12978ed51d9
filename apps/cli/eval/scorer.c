#include "cli/eval/scorer.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cli/term/signals.h"
#include "cli/term/wording.h"

enum {
    TESTED = 0,
    EXACT = 1,
    SPARE_TOKENS = 4 * LW_BLOCK /* room in the queue beyond what must be held back */
};

/* The tokens that may yet be scored, and the one whose logits predict the first of them. */
static size_t held_back(const cli_scorer *scorer)
{
    return scorer->last + 1;
}

lw_status cli_scorer_open(cli_scorer *out, const lw_model *model, const cli_settings *settings)
{
    *out = (cli_scorer){
        .stream_count = settings->kl ? 2 : 1,
        .vocab_size = lw_model_info_of(model).vocab_size,
        .last = settings->last,
    };
    lw_chat_setup setup;
    lw_chat_setup_init(&setup, model, &settings->chat);
    lw_stream_options options[2] = {setup.stream, LW_STREAM_OPTIONS_INIT};
    options[EXACT].attention = LW_ATTENTION_EXACT;

    for (size_t s = 0; s < (settings->kl ? 2U : 1U); s++) {
        LW_TRY(lw_stream_create(&out->streams[s], model, &options[s]));
        out->logits[s] = lw_alloc(LW_BLOCK * out->vocab_size, sizeof(float));
        if (!out->logits[s]) {
            return LW_ERROR_MEMORY;
        }
    }
    out->capacity = held_back(out) + SPARE_TOKENS;
    out->queue = lw_alloc(out->capacity, sizeof *out->queue);
    return out->queue ? LW_OK : LW_ERROR_MEMORY;
}

void cli_scorer_close(cli_scorer *scorer)
{
    for (size_t s = 0; s < LW_COUNT(scorer->streams); s++) {
        lw_stream_free(scorer->streams[s]);
        free(scorer->logits[s]);
    }
    free(scorer->queue);
    *scorer = (cli_scorer){0};
}

/* ln(sum of exp(logit)), so that a token's log-probability is its logit less this. */
static double log_normaliser(const float *logits, size_t count)
{
    float top = logits[0];
    for (size_t i = 1; i < count; i++) {
        top = logits[i] > top ? logits[i] : top;
    }
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += exp((double)logits[i] - top);
    }
    return top + log(sum);
}

static void score_row(cli_scorer *scorer, size_t row, lw_token next)
{
    const float *tested = scorer->logits[TESTED] + row * scorer->vocab_size;
    double tested_normaliser = log_normaliser(tested, scorer->vocab_size);
    scorer->loss[TESTED] += tested_normaliser - tested[next];
    scorer->scored++;
    if (scorer->stream_count == 1) {
        return;
    }

    const float *exact = scorer->logits[EXACT] + row * scorer->vocab_size;
    double exact_normaliser = log_normaliser(exact, scorer->vocab_size);
    scorer->loss[EXACT] += exact_normaliser - exact[next];

    /* KL(exact || tested) = sum of p (ln p - ln q) */
    double divergence = 0;
    for (size_t i = 0; i < scorer->vocab_size; i++) {
        double log_p = exact[i] - exact_normaliser;
        double log_q = tested[i] - tested_normaliser;
        divergence += exp(log_p) * (log_p - log_q);
    }
    scorer->divergence += divergence;
}

/* Feeds the first `count` queued tokens. With `score`, each predicts the one after it in the queue. */
static lw_status advance(cli_scorer *scorer, size_t count, bool score)
{
    assert(count + score <= scorer->queued);
    for (size_t start = 0; start < count;) {
        size_t rows = lw_min(count - start, LW_BLOCK - scorer->position % LW_BLOCK);
        lw_feed feeds[LW_COUNT(scorer->streams)];
        for (size_t s = 0; s < LW_COUNT(feeds); s++) {
            feeds[s] =
                (lw_feed){scorer->streams[s], scorer->queue + start, rows, score ? scorer->logits[s] : NULL};
        }
        LW_TRY(lw_stream_feed_batch(feeds, scorer->stream_count, cli_until_interrupted, NULL));

        for (size_t row = 0; score && row < rows; row++) {
            score_row(scorer, row, scorer->queue[start + row + 1]);
        }
        start += rows;
        scorer->position += rows;
        cli_progress("reading", scorer->position, scorer->expected, lw_say_tokens(scorer->position).text);
        LW_TRY(cli_check_interrupt());
    }
    scorer->queued -= count;
    memmove(scorer->queue, scorer->queue + count, scorer->queued * sizeof *scorer->queue);
    return LW_OK;
}

lw_status cli_scorer_push(cli_scorer *scorer, lw_token token)
{
    if ((size_t)token >= scorer->vocab_size) {
        return LW_FAIL(LW_ERROR_FORMAT, "the text holds token %d, which the model has no row for",
                       (int)token);
    }
    scorer->queue[scorer->queued++] = token;
    if (scorer->queued < scorer->capacity) {
        return LW_OK;
    }
    return advance(scorer, cli_whole_blocks(scorer->position, SPARE_TOKENS), scorer->last == 0);
}

lw_status cli_scorer_finish(cli_scorer *scorer)
{
    assert(scorer->queued >= held_back(scorer));
    if (scorer->last > 0) {
        LW_TRY(advance(scorer, scorer->queued - held_back(scorer), false));
    }
    LW_TRY(advance(scorer, scorer->queued - 1, true));

    /* The last token predicts nothing, but the state that is reported should hold the whole text. */
    LW_TRY(advance(scorer, 1, false));
    cli_progress_end();
    return LW_OK;
}
