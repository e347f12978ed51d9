/* longwave eval ppl: the perplexity of the last K of a text's first N tokens. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <longwave/stream.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "chat/skimmer.h"
#include "cli/args/options.h"
#include "cli/command.h"
#include "cli/setup/input.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"
#include "cli/term/wording.h"
#include "stream/stream.h"

typedef struct token_scorer {
    /* The stream under test, then the exact one if there is one. */
    size_t stream_count;
    lw_stream *streams[2];
    float *logits[2]; /* (LW_BLOCK, vocab_size) */
    size_t vocab_size;

    uint64_t last;     /* how many tokens to score at the end; 0 scores all but the first */
    uint64_t expected; /* tokens in all, for the progress line; 0 if unknown */
    lw_skim_plan skim; /* of those before the scored ones, for the stream under test */

    /* Tokens not yet fed. Until the text ends, any of the newest `last` may turn out to be scored. */
    lw_token *queue;
    size_t queued;
    size_t capacity;
    uint64_t position;

    /* Sums over the scored tokens, in nats. */
    uint64_t scored;
    double loss[2];
    double divergence;
} token_scorer;

enum {
    TESTED = 0,
    EXACT = 1,
    SPARE_TOKENS = 4 * LW_BLOCK /* room in the queue beyond what must be held back */
};

/* The tokens that may yet be scored, and the one whose logits predict the first of them. */
static size_t held_back(const token_scorer *scorer)
{
    return scorer->last + 1;
}

/* Close the scorer whether or not this succeeds. */
static lw_status open_scorer(token_scorer *out, const lw_model *model, const cli_settings *settings)
{
    *out = (token_scorer){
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

static void close_scorer(token_scorer *scorer)
{
    for (size_t s = 0; s < LW_COUNT(scorer->streams); s++) {
        lw_stream_free(scorer->streams[s]);
        free(scorer->logits[s]);
    }
    free(scorer->queue);
    *scorer = (token_scorer){0};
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

static void score_row(token_scorer *scorer, size_t row, lw_token next)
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
static lw_status advance(token_scorer *scorer, size_t count, bool score)
{
    assert(count + score <= scorer->queued);
    for (size_t start = 0; start < count;) {
        size_t rows = lw_min(count - start, LW_BLOCK - scorer->position % LW_BLOCK);
        lw_feed feeds[LW_COUNT(scorer->streams)];
        for (size_t s = 0; s < LW_COUNT(feeds); s++) {
            feeds[s] =
                (lw_feed){scorer->streams[s], scorer->queue + start, rows, score ? scorer->logits[s] : NULL};
        }
        if (scorer->position - scorer->skim.opening < scorer->skim.skimmed) { /* those are whole blocks */
            lw_stream_skim(scorer->streams[TESTED], feeds[TESTED].tokens, rows);
            feeds[TESTED].count = 0;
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

static lw_status push_tokens(token_scorer *scorer, lw_token token)
{
    if ((size_t)token >= scorer->vocab_size) {
        return LW_FAIL(LW_ERROR_FORMAT, "the text holds token %d, which the model has no row for",
                       (int)token);
    }
    scorer->queue[scorer->queued++] = token;
    if (scorer->queued < scorer->capacity) {
        return LW_OK;
    }
    return advance(scorer, lw_whole_blocks(scorer->position, SPARE_TOKENS), scorer->last == 0);
}

/* Ends the text, which must have had more than `last` tokens, and at least two. */
static lw_status finish_scoring(token_scorer *scorer)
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

typedef struct evaluation {
    const cli_settings *settings;
    lw_text_file *input;
    lw_model *model;
    token_scorer scorer;

    /* Of the current pass over the text. */
    bool scoring;
    uint64_t count;
} evaluation;

static bool has_enough(const evaluation *current)
{
    return current->settings->tokens > 0 && current->count == current->settings->tokens;
}

static lw_status on_tokens(void *user, const lw_token *tokens, size_t count)
{
    evaluation *current = user;
    for (size_t i = 0; i < count && !has_enough(current); i++) {
        if (current->scoring) {
            LW_TRY(push_tokens(&current->scorer, tokens[i]));
        }
        current->count++;
    }
    return has_enough(current) ? LW_CANCELLED : LW_OK;
}

static lw_status check_length(const evaluation *current)
{
    const cli_settings *settings = current->settings;
    const char *name = lw_text_file_name(current->input);
    lw_phrase found = lw_say_tokens(current->count);

    if (current->count < settings->tokens) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s has only %s, but --tokens asks for %s", name, found.text,
                       lw_say_count(settings->tokens).text);
    }
    uint64_t needed = (settings->last > 0 ? settings->last : 1) + 1;
    if (current->count < needed) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s has only %s, but scoring %s takes at least %s", name, found.text,
                       lw_say_count(needed - 1).text, lw_say_count(needed).text);
    }
    return LW_OK;
}

/* Goes through the tokens that were asked for, and only counts them unless `scoring` is set. */
static lw_status read_text(evaluation *current, bool scoring)
{
    current->scoring = scoring;
    current->count = 0;

    const lw_tokenizer *tokenizer = lw_model_tokenizer(current->model);
    lw_token bos = lw_tokenizer_bos(tokenizer);
    if (bos >= 0) {
        LW_TRY(on_tokens(current, &bos, 1));
    }

    lw_encoder *encoder = NULL;
    LW_TRY(lw_encoder_create(&encoder, tokenizer, on_tokens, current));
    lw_status status = cli_input_encode(current->input, encoder, LW_SPAN_TEXT);
    lw_encoder_free(encoder);
    lw_text_file_close(current->input);

    if (!has_enough(current)) { /* otherwise on_tokens() ended the reading */
        LW_TRY(status);
    }
    return check_length(current);
}

static lw_status print_result(const evaluation *current)
{
    const token_scorer *scorer = &current->scorer;
    bool compared = current->settings->kl;
    double scored = (double)scorer->scored;
    double perplexity = exp(scorer->loss[0] / scored);
    double exact_perplexity = compared ? exp(scorer->loss[1] / scored) : NAN;
    double kl = compared ? scorer->divergence / scored : NAN;
    lw_stream_info state = lw_stream_info_of(scorer->streams[0]);

    if (current->settings->json) {
        json_t *result =
            json_pack("{so so so sI sI}", "perplexity", cli_json_measure(perplexity), "kl",
                      cli_json_measure(kl), "exact_perplexity", cli_json_measure(exact_perplexity), "tokens",
                      (json_int_t)state.tokens, "scored_tokens", (json_int_t)scorer->scored);
        return cli_print_json(cli_json_with_warnings(cli_json_with_state(result, &state)));
    }

    cli_print("perplexity  %.3f\n", perplexity);
    if (compared) {
        cli_print("exact       %.3f\n", exact_perplexity);
        cli_print("kl          %.4f\n", kl);
    }
    cli_print("scored      the last %s of %s\n", lw_say_count(scorer->scored).text,
              lw_say_tokens(state.tokens).text);
    cli_print("held        %s\n", cli_state_contents(&state).text);
    cli_print("memory      %s\n", cli_memory_in_use(&state).text);
    return LW_OK;
}

static lw_status open_input(lw_text_file **input, const cli_settings *settings)
{
    if (settings->tokens > 0 && settings->last >= settings->tokens) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "--last must be below --tokens, since nothing predicts the first token");
    }
    if (settings->files.count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "eval ppl needs a text: -f FILE, or -f - for standard input");
    }
    return cli_input_open(input, settings->files.items[0], cli_documents(settings));
}

static lw_status evaluate(evaluation *current)
{
    const cli_settings *settings = current->settings;
    LW_TRY(open_input(&current->input, settings));
    LW_TRY(cli_load_model(&current->model, settings));

    /* Counting takes a moment. Finding out that the text is too short by scoring it could take an hour. */
    uint64_t expected = settings->tokens;
    if (current->input->rereadable) {
        LW_TRY(read_text(current, false));
        expected = current->count;
    }

    LW_TRY(open_scorer(&current->scorer, current->model, settings));
    current->scorer.expected = expected;
    if (!settings->chat.reads_all) {
        if (expected == 0 || settings->last == 0 || settings->chat.guide) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "--read skim needs --last, no guide, and --tokens for a pipe");
        }
        current->scorer.skim =
            lw_plan_skim(&current->scorer.streams[TESTED]->budget, expected - settings->last);
    }
    LW_TRY(read_text(current, true));
    LW_TRY(finish_scoring(&current->scorer));

    uint32_t trained = lw_model_info_of(current->model).trained_length;
    if ((settings->kl || settings->chat.attention == LW_ATTENTION_EXACT) && current->count > trained) {
        cli_note(
            "exact attention went past the %s that the model was trained on, where it is a poor yardstick",
            lw_say_tokens(trained).text);
    }
    return print_result(current);
}

static lw_status run(const cli_settings *settings)
{
    evaluation current = {.settings = settings};
    lw_status status = evaluate(&current);
    close_scorer(&current.scorer);
    lw_model_free(current.model);
    lw_text_file_free(current.input);
    return status;
}

const cli_command cli_perplexity_command = {
    .name = "eval ppl",
    .usage = "-f FILE",
    .summary = "measure perplexity, and the divergence from exact attention",
    .details =
        "Reads the first N tokens of a text, without the chat template, and scores the last K of them. "
        "A BOS counts as a token if the model wants one.",
    .example = "-f book.txt --tokens 8192 --last 4096 --kl",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_FILE_OPTIONS | CLI_BIT(CLI_TOKENS) |
               CLI_BIT(CLI_LAST) | CLI_BIT(CLI_KL) | CLI_BIT(CLI_NO_RECALL) | CLI_BIT(CLI_READ_ALL) |
               CLI_BIT(CLI_JSON),
    .run = run,
};
