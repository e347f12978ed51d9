#include "conversation.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/random.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "console.h"
#include "signals.h"
#include "wording.h"

/* The user's message, on its way to the encoder. */
typedef struct turn {
    cli_conversation *conversation;
    cli_inputs *files;
    const char *prompt;
    size_t prompt_length;
    size_t message;  /* its index among those rendered */
    bool has_text;   /* whether any of it has been written */
    size_t newlines; /* at the end of what has been written */
} turn;

double cli_speed(cli_tally tally)
{
    return tally.tokens > 0 && tally.seconds > 0 ? (double)tally.tokens / tally.seconds : NAN;
}

static bool on_feed_progress(void *user, uint64_t done, uint64_t total)
{
    (void)total;
    const cli_conversation *conversation = user;

    uint64_t bytes_done = 0;
    uint64_t bytes = 0;
    bool sizes_known = true;
    for (size_t i = 0; i < conversation->files->count; i++) {
        const cli_input *file = &conversation->files->items[i];
        bytes_done += cli_input_done(file);
        bytes += file->size;
        sizes_known = sizes_known && (file->rereadable || file->size > 0);
    }

    cli_tally so_far = conversation->read;
    so_far.tokens += done;
    so_far.seconds += lw_seconds() - conversation->feed_start;
    if (so_far.tokens > 0) {
        cli_phrase detail =
            cli_format("%s, %.0f tokens/s", cli_tokens(so_far.tokens).text, cli_speed(so_far));
        cli_progress("reading", bytes_done, sizes_known ? bytes : 0, detail.text);
    }
    return !cli_interrupted();
}

/* Feeds the first `count` pending tokens. */
static lw_status feed(cli_conversation *conversation, size_t count)
{
    if (count == 0) {
        return LW_OK;
    }
    uint64_t before = cli_stream_info(conversation->stream).tokens;
    conversation->feed_start = lw_seconds();
    lw_status status =
        lw_stream_feed(conversation->stream, conversation->pending, count, on_feed_progress, conversation);
    conversation->read.seconds += lw_seconds() - conversation->feed_start;
    conversation->read.tokens += cli_stream_info(conversation->stream).tokens - before;

    conversation->pending_count -= count;
    memmove(conversation->pending, conversation->pending + count,
            conversation->pending_count * sizeof(lw_token));
    return status;
}

static lw_status feed_whole_blocks(cli_conversation *conversation)
{
    uint64_t position = cli_stream_info(conversation->stream).tokens;
    return feed(conversation, cli_whole_blocks(position, conversation->pending_count));
}

static lw_status on_tokens(void *user, const lw_token *tokens, size_t count)
{
    cli_conversation *conversation = user;
    for (size_t i = 0; i < count; i++) {
        if (tokens[i] != conversation->added_bos) {
            conversation->pending[conversation->pending_count++] = tokens[i];
        }
        conversation->added_bos = -1;
        if (conversation->pending_count == LW_COUNT(conversation->pending)) {
            LW_TRY(feed_whole_blocks(conversation));
        }
    }
    return LW_OK;
}

static lw_status write_text(turn *current, const char *text, size_t length, lw_span_kind kind)
{
    for (size_t i = 0; i < length; i++) {
        current->newlines = text[i] == '\n' ? current->newlines + 1 : 0;
        current->has_text = true;
    }
    return lw_encoder_write(current->conversation->encoder, text, length, kind);
}

static lw_status write_string(turn *current, const char *text)
{
    return write_text(current, text, strlen(text), LW_SPAN_TEXT);
}

/* Leaves a blank line after what came before, whether or not that had a last newline. */
static lw_status start_part(turn *current)
{
    while (current->has_text && current->newlines < 2) {
        LW_TRY(write_string(current, "\n"));
    }
    return LW_OK;
}

static lw_status write_file(turn *current, cli_input *file)
{
    if (current->files->count > 1) {
        LW_TRY(start_part(current));
        LW_TRY(write_string(current, "File: "));
        LW_TRY(write_string(current, cli_input_name(file)));
        LW_TRY(write_string(current, "\n\n"));
    }
    for (;;) {
        /* A pipe may now keep us waiting, so do the work that is at hand first. */
        if (file->piece_used == file->piece_length) {
            LW_TRY(feed_whole_blocks(current->conversation));
        }
        const char *text = NULL;
        size_t length = 0;
        LW_TRY(cli_input_next(&text, &length, file));
        if (length == 0) {
            cli_input_close(file);
            return LW_OK;
        }
        LW_TRY(write_text(current, text, length, LW_SPAN_TEXT));
    }
}

static lw_status write_files_and_prompt(turn *current, lw_span_kind prompt_kind)
{
    for (size_t i = 0; i < current->files->count; i++) {
        LW_TRY(write_file(current, &current->files->items[i]));
    }
    if (current->prompt_length == 0) {
        return LW_OK;
    }
    LW_TRY(start_part(current));
    return write_text(current, current->prompt, current->prompt_length, prompt_kind);
}

static lw_status on_span(void *user, const lw_span *span)
{
    turn *current = user;
    if (span->kind == LW_SPAN_TEXT && span->message == current->message) {
        return write_files_and_prompt(current, LW_SPAN_TEXT);
    }
    return lw_encoder_write(current->conversation->encoder, span->text, span->length, span->kind);
}

static lw_status write_with_template(turn *current)
{
    const cli_conversation *conversation = current->conversation;
    const char *system = conversation->settings->system;

    lw_chat_options options = LW_CHAT_OPTIONS_INIT;
    options.after_reply = cli_stream_info(conversation->stream).tokens > 0;

    lw_message messages[2];
    size_t count = 0;
    if (system && !options.after_reply) {
        messages[count++] = (lw_message){"system", system, strlen(system)};
    }
    current->message = count;
    messages[count++] = (lw_message){"user", "", 0}; /* on_span() supplies the content */

    return lw_chat_render(lw_model_tokenizer(conversation->model), messages, count, &options, on_span,
                          current);
}

static lw_status write_raw(turn *current)
{
    cli_conversation *conversation = current->conversation;
    conversation->added_bos = lw_tokenizer_bos(lw_model_tokenizer(conversation->model));
    if (conversation->added_bos >= 0) {
        conversation->pending[conversation->pending_count++] = conversation->added_bos;
    }
    return write_files_and_prompt(current, LW_SPAN_TEMPLATE);
}

static lw_status read_turn(turn *current)
{
    cli_conversation *conversation = current->conversation;
    LW_TRY(lw_encoder_create(&conversation->encoder, lw_model_tokenizer(conversation->model), on_tokens,
                             conversation));
    LW_TRY(conversation->settings->raw ? write_raw(current) : write_with_template(current));
    LW_TRY(lw_encoder_finish(conversation->encoder));
    return feed(conversation, conversation->pending_count);
}

lw_status cli_conversation_read(cli_conversation *conversation, cli_inputs *files, const char *prompt,
                                size_t length)
{
    turn current = {.conversation = conversation, .files = files, .prompt = prompt, .prompt_length = length};
    conversation->files = files;
    lw_status status = read_turn(&current);
    cli_progress_end();

    /* Nothing of a turn that was broken off may be left to leak into the next. */
    lw_encoder_free(conversation->encoder);
    conversation->encoder = NULL;
    conversation->pending_count = 0;
    conversation->files = NULL;
    return status;
}

static lw_status choose_seed(uint64_t *seed, const cli_settings *settings)
{
    static const cli_option_id sampler_options[] = {CLI_TOP_K, CLI_TOP_P, CLI_MIN_P, CLI_SEED};

    *seed = settings->seed;
    if (settings->temperature == 0) {
        for (size_t i = 0; i < LW_COUNT(sampler_options); i++) {
            if (cli_given(settings, sampler_options[i])) {
                cli_note("%s has no effect at temperature 0; set --temp to sample",
                         cli_options[sampler_options[i]].name);
            }
        }
    } else if (!cli_given(settings, CLI_SEED)) {
        uint32_t drawn = 0; /* short enough to retype */
        if (getentropy(&drawn, sizeof drawn) != 0) {
            return LW_FAIL(LW_ERROR_IO, "cannot draw a random seed (%s); give --seed", strerror(errno));
        }
        *seed = drawn;
        cli_note("sampling with --seed %" PRIu32, drawn);
    }
    return LW_OK;
}

lw_status cli_conversation_open(cli_conversation *out, const cli_settings *settings)
{
    *out = (cli_conversation){.settings = settings, .added_bos = -1};
    if (settings->top_p == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--top-p must be above 0; 1 keeps all tokens");
    }
    LW_TRY(cli_load_model(&out->model, settings));
    LW_TRY(choose_seed(&out->seed, settings));
    cli_note_encoding("the system message", settings->system);

    lw_stream_options options = cli_stream_options(settings);
    options.seed = out->seed;
    return lw_stream_create(&out->stream, out->model, &options);
}

void cli_conversation_close(cli_conversation *conversation)
{
    lw_stream_free(conversation->stream);
    lw_model_free(conversation->model);
    *conversation = (cli_conversation){0};
}

void cli_conversation_reset(cli_conversation *conversation)
{
    lw_stream_reset(conversation->stream);
    conversation->read = (cli_tally){0};
    conversation->generated = (cli_tally){0};
}

static cli_phrase describe_tally(cli_tally tally)
{
    if (isnan(cli_speed(tally))) {
        return cli_tokens(tally.tokens);
    }
    return cli_format("%s in %s (%.1f tokens/s)", cli_tokens(tally.tokens).text,
                      cli_duration(tally.seconds).text, cli_speed(tally));
}

void cli_conversation_report(const cli_conversation *conversation, void (*say)(const char *format, ...))
{
    lw_stream_info state = cli_stream_info(conversation->stream);
    say("read       %s", describe_tally(conversation->read).text);
    say("generated  %s", describe_tally(conversation->generated).text);
    say("held       %s", cli_state_contents(&state).text);
    say("memory     %s", cli_memory_in_use(&state).text);

    uint32_t trained = cli_model_info(conversation->model).trained_length;
    if (state.attention == LW_ATTENTION_EXACT && state.tokens > trained) {
        say("note: exact attention went past the %s that the model was trained on, where replies degrade",
            cli_tokens(trained).text);
    }
}
