/* longwave bench: speed and memory after a given number of tokens have really been read. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <longwave/model.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/select.h"
#include "chat/conversation.h"
#include "cli/chat/recalled.h"
#include "cli/command.h"
#include "cli/setup/input.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"
#include "cli/term/wording.h"
#include "tokenizer/tokens.h"

typedef struct token_source {
    size_t vocabulary;
    uint64_t random;

    lw_text_file *input; /* NULL for random tokens */
    lw_encoder *encoder;
    bool yielded; /* whether this pass over the file has given a token */

    lw_token_list slice; /* the file's latest */
    size_t taken;
} token_source;

static lw_status on_tokens(void *user, const lw_token *tokens, size_t count)
{
    token_source *supply = user;
    supply->yielded = supply->yielded || count > 0;
    return lw_token_list_add(&supply->slice, tokens, count);
}

/* The supply must not move afterwards. Close it whether or not this succeeds. */
static lw_status open_supply(token_source *out, const lw_model *model, lw_text_file *input)
{
    const lw_tokenizer *tokenizer = lw_model_tokenizer(model);
    *out =
        (token_source){.vocabulary = lw_min(lw_tokenizer_size(tokenizer), lw_model_info_of(model).vocab_size),
                       .input = input};
    return input ? lw_encoder_create(&out->encoder, tokenizer, on_tokens, out) : LW_OK;
}

static void close_supply(token_source *supply)
{
    lw_encoder_free(supply->encoder);
    free(supply->slice.items);
    *supply = (token_source){0};
}

static lw_status start_again(token_source *supply)
{
    const char *name = lw_text_file_name(supply->input);
    if (!supply->yielded) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s is empty", name);
    }
    if (!supply->input->rereadable) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s ended before the tests had enough tokens", name);
    }
    supply->yielded = false;
    lw_text_file_close(supply->input);
    return LW_OK;
}

/* May bring no tokens, if the encoder holds the whole slice back. */
static lw_status refill(token_source *supply)
{
    supply->slice.count = 0;
    supply->taken = 0;
    if (supply->input->ended) {
        LW_TRY(start_again(supply));
    }
    const char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_text_file_next(&text, &length, supply->input));
    if (length == 0) {
        return lw_encoder_finish(supply->encoder);
    }
    return lw_encoder_write(supply->encoder, text, length, LW_SPAN_TEXT);
}

static lw_status take_tokens(lw_token *out, size_t count, token_source *supply)
{
    for (size_t i = 0; i < count; i++) {
        if (!supply->input) {
            out[i] = (lw_token)(lw_random_next(&supply->random) % supply->vocabulary);
            continue;
        }
        while (supply->taken == supply->slice.count) {
            LW_TRY(refill(supply));
        }
        out[i] = supply->slice.items[supply->taken++];
    }
    return LW_OK;
}

enum {
    FILL_TOKENS = 4 * LW_BLOCK,
    WARM_UP_STEPS = 8
};

#define TABLE_ROW "%11s %12s %14s %10s %11s %10s %10s\n"

typedef struct bench {
    const cli_settings *settings;
    lw_text_file *input;
    lw_model *model;
    lw_stream *stream;
    lw_recall_state tape_told;
    token_source supply;

    lw_token *tokens;        /* for one test, or one step of filling */
    double *token_seconds;   /* (generated tokens) */
    double *prompt_speeds;   /* (repeats) */
    double *generate_speeds; /* (repeats) */
    json_t *rows;
} bench;

/* What a skipped test would have measured is NaN. */
typedef struct result {
    uint64_t depth;
    double prompt_tps;
    double generate_tps;
    double median_token_ms;
    double slowest_token_ms;
} result;

/* Leaves the values sorted. */
static double median(double *values, size_t count)
{
    lw_sort_doubles(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Times one call, up to having the logits for the next token in hand. */
static lw_status timed_feed(double *seconds, lw_stream *stream, const lw_token *tokens, size_t count)
{
    double start = lw_seconds();
    LW_TRY(lw_stream_feed(stream, tokens, count, cli_until_interrupted, NULL));
    (void)lw_stream_logits(stream);
    *seconds = lw_seconds() - start;
    return cli_check_interrupt();
}

static lw_status feed_next(double *seconds, bench *current, size_t count)
{
    LW_TRY(take_tokens(current->tokens, count, &current->supply));
    return timed_feed(seconds, current->stream, current->tokens, count);
}

/* Wakes the threads, and touches the weights and the scratch memory on both paths. */
static lw_status warm_up(bench *current)
{
    double seconds = 0;
    if (current->settings->bench_prompt > 0) {
        LW_TRY(feed_next(&seconds, current, lw_min(current->settings->bench_prompt, FILL_TOKENS)));
    }
    for (size_t i = 0; i < WARM_UP_STEPS; i++) {
        LW_TRY(feed_next(&seconds, current, 1));
    }
    lw_stream_reset(current->stream);
    return LW_OK;
}

/* Carries on from where the stream is, unless that is already too deep. */
static lw_status reach_depth(bench *current, uint64_t depth)
{
    if (lw_stream_info_of(current->stream).tokens > depth) {
        lw_stream_reset(current->stream);
    }
    for (uint64_t position = lw_stream_info_of(current->stream).tokens; position < depth;) {
        size_t count = lw_min(depth - position, lw_whole_blocks(position, FILL_TOKENS));
        double seconds = 0;
        cli_progress("reading", position, depth, lw_say_tokens(position).text);
        LW_TRY(feed_next(&seconds, current, count));
        position += count;
    }
    cli_progress_end();
    return LW_OK;
}

static lw_status test_generation(result *out, bench *current, size_t repeat)
{
    size_t count = current->settings->bench_generate;
    double *seconds = current->token_seconds;
    double total = 0;
    LW_TRY(take_tokens(current->tokens, count, &current->supply));
    lw_stream_teach(current->stream, false); /* they stand for a reply */
    for (size_t i = 0; i < count; i++) {
        LW_TRY(timed_feed(&seconds[i], current->stream, &current->tokens[i], 1));
        total += seconds[i];
    }
    lw_stream_teach(current->stream, true);
    current->generate_speeds[repeat] = (double)count / total;

    /* Other programs only ever add stalls, so the evenest repeat says most about the engine's own. */
    double median_ms = 1e3 * median(seconds, count);
    double slowest_ms = 1e3 * seconds[count - 1];
    if (repeat == 0 || slowest_ms / median_ms < out->slowest_token_ms / out->median_token_ms) {
        out->median_token_ms = median_ms;
        out->slowest_token_ms = slowest_ms;
    }
    return LW_OK;
}

static lw_status test_prompt(bench *current, size_t repeat)
{
    double seconds = 0;
    LW_TRY(feed_next(&seconds, current, current->settings->bench_prompt));
    current->prompt_speeds[repeat] = (double)current->settings->bench_prompt / seconds;
    return LW_OK;
}

/* Going back to depth 0 is free. Going back to any other would mean reading everything again. */
static void start_test(bench *current, uint64_t depth)
{
    if (depth == 0) {
        lw_stream_reset(current->stream);
    }
}

static lw_status measure(result *out, bench *current, uint64_t depth)
{
    const cli_settings *settings = current->settings;
    *out = (result){depth, NAN, NAN, NAN, NAN};
    LW_TRY(reach_depth(current, depth));

    for (size_t repeat = 0; repeat < settings->repeats; repeat++) {
        cli_progress("measuring", repeat, settings->repeats,
                     lw_phrase_of("depth %s", lw_say_count(depth).text).text);
        if (settings->bench_generate > 0) {
            start_test(current, depth);
            LW_TRY(test_generation(out, current, repeat));
        }
        if (settings->bench_prompt > 0) {
            start_test(current, depth);
            LW_TRY(test_prompt(current, repeat));
        }
    }
    cli_progress_end();

    if (settings->bench_generate > 0) {
        out->generate_tps = median(current->generate_speeds, settings->repeats);
    }
    if (settings->bench_prompt > 0) {
        out->prompt_tps = median(current->prompt_speeds, settings->repeats);
    }
    return LW_OK;
}

static lw_status add_json_row(bench *current, const result *measured)
{
    lw_stream_info state = lw_stream_info_of(current->stream);
    lw_model_info model = lw_model_info_of(current->model);

    json_t *row = json_pack("{sI sI so so so so}", "depth", (json_int_t)measured->depth, "end_depth",
                            (json_int_t)state.tokens, "prompt_tps", cli_json_measure(measured->prompt_tps),
                            "generate_tps", cli_json_measure(measured->generate_tps), "median_token_ms",
                            cli_json_measure(measured->median_token_ms), "slowest_token_ms",
                            cli_json_measure(measured->slowest_token_ms));
    row = cli_json_with_tape(cli_json_with_state(row, &state), current->stream);
    row = cli_json_merge(
        row, json_pack("{sI sI ss ss ss sI}", "peak_rss_bytes", (json_int_t)lw_peak_resident_bytes(),
                       "weight_bytes", (json_int_t)model.weight_bytes, "weights", model.weights, "device",
                       model.device, "kernels", model.kernels, "threads", (json_int_t)model.threads));
    if (json_array_append_new(current->rows, cli_json_with_warnings(row)) != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the results");
    }
    return LW_OK;
}

static lw_phrase figure(double value, int decimals)
{
    return isnan(value) ? lw_phrase_of("-") : lw_phrase_of("%.*f", decimals, value);
}

static lw_status print_table_row(const bench *current, const result *measured)
{
    cli_print(TABLE_ROW, lw_say_count(measured->depth).text, figure(measured->prompt_tps, 1).text,
              figure(measured->generate_tps, 1).text, figure(measured->median_token_ms, 2).text,
              figure(measured->slowest_token_ms, 2).text,
              lw_say_bytes(lw_stream_info_of(current->stream).state_bytes).text,
              lw_say_bytes(lw_resident_bytes()).text);
    return cli_flush();
}

static lw_status prepare(bench *current)
{
    const cli_settings *settings = current->settings;
    if (settings->files.count > 0) {
        LW_TRY(cli_input_open(&current->input, settings->files.items[0], cli_documents(settings)));
        if (current->input->ended) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s is empty", lw_text_file_name(current->input));
        }
    } else if (settings->encoding) {
        cli_note("--encoding has no effect without a file");
    }
    LW_TRY(cli_load_model(&current->model, settings));
    cli_stream_plan plan;
    LW_TRY(cli_plan_as_run(&plan, current->model, lw_model_tokenizer(current->model), settings));
    LW_TRY(lw_stream_create(&current->stream, current->model, &plan.options));
    LW_TRY(open_supply(&current->supply, current->model, current->input));

    size_t longest = lw_max(FILL_TOKENS, lw_max(settings->bench_prompt, settings->bench_generate));
    current->tokens = lw_alloc(longest, sizeof(lw_token));
    current->token_seconds = lw_alloc(settings->bench_generate, sizeof(double));
    current->prompt_speeds = lw_alloc(settings->repeats, sizeof(double));
    current->generate_speeds = lw_alloc(settings->repeats, sizeof(double));
    current->rows = json_array();
    bool allocated =
        current->tokens && current->token_seconds && current->prompt_speeds && current->generate_speeds;
    return allocated ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status run_tests(bench *current)
{
    const cli_settings *settings = current->settings;
    LW_TRY(prepare(current));
    LW_TRY(warm_up(current));

    lw_model_info model = lw_model_info_of(current->model);
    lw_stream_info state = lw_stream_info_of(current->stream);
    cli_tell("%s weights, on %s; %s", model.weights, cli_processor(&model).text,
             cli_state_shape(&state).text);
    if (!settings->json) {
        cli_print(TABLE_ROW, "depth", "prompt tok/s", "generate tok/s", "median ms", "slowest ms", "state",
                  "resident");
        LW_TRY(cli_flush());
    }

    for (size_t i = 0; i < settings->depths.count; i++) {
        result measured;
        LW_TRY(measure(&measured, current, settings->depths.items[i]));
        lw_warn_of_tape(&current->tape_told, current->stream, &cli_observer);
        LW_TRY(settings->json ? add_json_row(current, &measured) : print_table_row(current, &measured));
    }
    return settings->json ? cli_print_json(json_incref(current->rows)) : LW_OK;
}

static lw_status run(const cli_settings *settings)
{
    bench current = {.settings = settings};
    lw_status status = run_tests(&current);
    json_decref(current.rows);
    free(current.generate_speeds);
    free(current.prompt_speeds);
    free(current.token_seconds);
    free(current.tokens);
    close_supply(&current.supply);
    lw_stream_free(current.stream);
    lw_model_free(current.model);
    lw_text_file_free(current.input);
    return status;
}

const cli_command cli_bench_command = {
    .name = "bench",
    .usage = "[-d D1,D2]",
    .summary = "measure speed and memory at given depths",
    .details = "Reads D tokens, seeded random ones or those of the file, then times generation and a prompt, "
               "and gives the medians over the repeats. At depth 0 every test starts from an empty state. At "
               "other depths each test goes on from where the one before it ended.",
    .example = "-d 0,8192 -p 512 -n 128",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_FILE_OPTIONS |
               CLI_BIT(CLI_DEPTHS) | CLI_BIT(CLI_BENCH_PROMPT) | CLI_BIT(CLI_BENCH_GENERATE) |
               CLI_BIT(CLI_REPEATS) | CLI_BIT(CLI_JSON),
    .run = run,
};
