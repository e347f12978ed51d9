#include "conversation.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/random.h>

#include "base/error.h"
#include "base/numbers.h"
#include "recalled.h"
#include "wording.h"

lw_status cli_conversation_begin_turn(cli_conversation *conversation)
{
    /* Nothing of a turn that was broken off may be left to leak into this one. */
    cli_turn *turn = &conversation->turn;
    cli_turn_close(turn);
    *turn = (cli_turn){.settings = conversation->settings,
                       .markup = &conversation->markup,
                       .last_reply = &conversation->last_reply,
                       .number = turn->number + 1};

    LW_TRY(cli_intake_open(&turn->intake, conversation->stream, lw_model_tokenizer(conversation->model),
                           &conversation->read, &conversation->tape_told));
    return cli_turn_begin(turn);
}

static lw_status read_turn(cli_conversation *conversation, cli_inputs *files, const char *prompt,
                           size_t length)
{
    LW_TRY(cli_conversation_begin_turn(conversation));
    LW_TRY(cli_turn_write_files(&conversation->turn, files));
    LW_TRY(cli_turn_end(&conversation->turn, prompt, length, ""));
    return lw_stream_mark(conversation->stream, cli_turn_source(conversation->turn.number, "assistant").text,
                          1);
}

lw_status cli_conversation_read(cli_conversation *conversation, cli_inputs *files, const char *prompt,
                                size_t length)
{
    lw_status status = read_turn(conversation, files, prompt, length);
    cli_progress_end();
    return status;
}

void cli_conversation_warn(cli_conversation *conversation)
{
    cli_warn_of_tape(&conversation->tape_told, conversation->stream);
}

lw_status cli_check_sampling(const cli_settings *settings)
{
    if (settings->top_p == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--top-p must be above 0; 1 keeps all tokens");
    }
    return LW_OK;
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

lw_status cli_conversation_open(cli_conversation *out, const lw_model *model, const cli_settings *settings)
{
    *out = (cli_conversation){.settings = settings, .model = model};
    LW_TRY(choose_seed(&out->seed, settings));
    cli_note_encoding("the system message", settings->system);

    LW_TRY(cli_markup_open(&out->markup, lw_model_tokenizer(model), settings));
    uint32_t pinned = 0;
    LW_TRY(cli_markup_count_pinned(&pinned, &out->markup, settings));
    cli_stream_plan plan;
    LW_TRY(cli_plan_conversation(&plan, model, pinned, settings));
    plan.options.seed = out->seed;
    LW_TRY(lw_stream_create(&out->stream, model, &plan.options));
    cli_conversation_warn(out);
    return LW_OK;
}

lw_status cli_conversation_allow_turns(cli_conversation *conversation)
{
    bool rewrites = false;
    LW_TRY(cli_markup_rewrites(&rewrites, &conversation->markup, conversation->settings));
    if (rewrites) {
        LW_TRY(cli_last_reply_open(&conversation->last_reply, conversation->stream));
        cli_note("the chat template rewrites earlier replies, so a snapshot takes %s beside the state",
                 cli_bytes(cli_last_reply_bytes(&conversation->last_reply)).text);
    }
    return LW_OK;
}

void cli_conversation_close(cli_conversation *conversation)
{
    cli_turn_close(&conversation->turn);
    cli_last_reply_close(&conversation->last_reply);
    cli_markup_close(&conversation->markup);
    lw_stream_free(conversation->stream);
    *conversation = (cli_conversation){0};
}

void cli_conversation_reset(cli_conversation *conversation)
{
    lw_stream_reset(conversation->stream);
    conversation->read = (cli_tally){0};
    conversation->generated = (cli_tally){0};
    conversation->turn.number = 0;
}

static cli_phrase describe_tally(cli_tally tally)
{
    if (isnan(cli_speed(tally))) {
        return cli_tokens(tally.tokens);
    }
    return cli_format("%s in %s (%.1f tokens/s)", cli_tokens(tally.tokens).text,
                      cli_duration(tally.seconds).text, cli_speed(tally));
}

void cli_conversation_report(const cli_conversation *conversation, cli_say_fn say)
{
    lw_stream_info state = cli_stream_info(conversation->stream);
    say("read       %s", describe_tally(conversation->read).text);
    say("generated  %s", describe_tally(conversation->generated).text);
    say("held       %s", cli_state_contents(&state).text);
    say("memory     %s", cli_memory_in_use(&state).text);
    if (conversation->last_reply.snapshot) {
        say("snapshot   %s", cli_bytes(cli_last_reply_bytes(&conversation->last_reply)).text);
    }
    lw_recall_info tape = cli_recall_info(conversation->stream);
    if (tape.state == LW_RECALL_ON || tape.state == LW_RECALL_FULL) {
        say("tape       %s, %s on disk", cli_tokens(tape.tape_tokens).text, cli_bytes(tape.tape_bytes).text);
    }

    uint32_t trained = cli_model_info(conversation->model).trained_length;
    if (state.attention == LW_ATTENTION_EXACT && state.tokens > trained) {
        say("note: exact attention went past the %s that the model was trained on, where replies degrade",
            cli_tokens(trained).text);
    }
}
