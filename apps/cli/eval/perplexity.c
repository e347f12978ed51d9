/* longwave eval ppl: the perplexity of the last K of a text's first N tokens. */
#include <math.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/eval/scorer.h"
#include "cli/setup/input.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/wording.h"

typedef struct evaluation {
    const cli_settings *settings;
    lw_text_file *input;
    lw_model *model;
    cli_scorer scorer;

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
            LW_TRY(cli_scorer_push(&current->scorer, tokens[i]));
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
    const cli_scorer *scorer = &current->scorer;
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
    return cli_input_open(input, settings->files.items[0], cli_decoding(settings->encoding));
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

    LW_TRY(cli_scorer_open(&current->scorer, current->model, settings));
    current->scorer.expected = expected;
    LW_TRY(read_text(current, true));
    LW_TRY(cli_scorer_finish(&current->scorer));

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
    cli_scorer_close(&current.scorer);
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
               CLI_BIT(CLI_LAST) | CLI_BIT(CLI_KL) | CLI_BIT(CLI_NO_RECALL) | CLI_BIT(CLI_JSON),
    .run = run,
};
