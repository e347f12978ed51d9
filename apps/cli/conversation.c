#include "conversation.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "recalled.h"
#include "wording.h"

lw_reply cli_conversation_last_reply(const cli_conversation *conversation)
{
    const cli_last_reply *last = &conversation->standing.reply;
    bool is_kept = last->fate != CLI_REPLY_STAYS && last->length <= CLI_MOST_REPLY_BYTES;
    return (lw_reply){is_kept ? conversation->reply_text : NULL, last->length, last->ends_in_space};
}

static bool can_rewrite(const cli_conversation *conversation)
{
    lw_reply reply = cli_conversation_last_reply(conversation);
    if (!reply.text) {
        return false;
    }
    lw_frame frame;
    lw_status status =
        lw_frame_next(&frame, conversation->markup.format, conversation->settings->system, reply);
    lw_frame_free(&frame);
    if (status != LW_OK) {
        cli_note("the last reply stays as it was generated: %s", lw_last_error());
    }
    return status == LW_OK;
}

lw_status cli_conversation_settle(cli_conversation *conversation)
{
    LW_TRY(cli_timeline_catch_up(&conversation->timeline));
    cli_last_reply *last = &conversation->standing.reply;
    if (last->fate != CLI_REPLY_WILL_GO) {
        return LW_OK;
    }
    last->fate = can_rewrite(conversation) ? CLI_REPLY_TAKEN_BACK : CLI_REPLY_STAYS;
    return last->fate == CLI_REPLY_STAYS ? LW_OK : cli_timeline_return(&conversation->timeline);
}

lw_status cli_conversation_begin_turn(cli_conversation *conversation)
{
    LW_TRY(cli_conversation_settle(conversation));
    cli_standing *standing = &conversation->standing;
    lw_reply last_reply = cli_conversation_last_reply(conversation);
    bool joins = standing->is_open;
    if (!joins) {
        *cli_gist_of_turn(standing, ++standing->turns) = (cli_turn_gist){0};
    }
    standing->is_open = false;
    standing->reply = (cli_last_reply){0};

    /* Nothing of a turn that was broken off may be left to leak into this one. */
    cli_turn *turn = &conversation->turn;
    cli_turn_close(turn);
    *turn = (cli_turn){.settings = conversation->settings,
                       .markup = &conversation->markup,
                       .rewrites = conversation->rewrites,
                       .joins = joins,
                       .number = standing->turns};

    LW_TRY(cli_intake_open(&turn->intake, &conversation->timeline, lw_model_tokenizer(conversation->model),
                           &conversation->read, &conversation->tape_told));
    turn->intake.is_patient = conversation->is_patient;
    turn->intake.destination = conversation->destination;
    turn->intake.partial = conversation->partial.path ? &conversation->partial : NULL;
    return cli_turn_begin(turn, last_reply);
}

static cli_turn_gist *latest_gist(cli_conversation *conversation)
{
    return cli_gist_of_turn(&conversation->standing, conversation->standing.turns);
}

static void add_to_gist(cli_conversation *conversation, const char *text, size_t length)
{
    cli_gist *gist = &latest_gist(conversation)->user;
    cli_gist_add(gist, " ", length > 0);
    cli_gist_add(gist, text, length);
}

lw_status cli_conversation_read(cli_conversation *conversation, cli_inputs *files)
{
    LW_TRY(cli_conversation_begin_turn(conversation));
    for (size_t i = 0; i < files->count; i++) {
        const char *name = cli_input_name(&files->items[i]);
        const char *slash = strrchr(name, '/');
        cli_phrase label = cli_format("[%s]", slash ? slash + 1 : name);
        add_to_gist(conversation, label.text, strlen(label.text));
    }
    return cli_turn_write_files(&conversation->turn, files);
}

lw_status cli_conversation_pause(cli_conversation *conversation, const char *prompt, size_t length)
{
    add_to_gist(conversation, prompt, length);
    lw_status status = cli_turn_pause(&conversation->turn, prompt, length);
    cli_progress_end();
    LW_TRY(status);
    conversation->standing.is_open = true;
    return cli_timeline_checkpoint(&conversation->timeline);
}

lw_status cli_conversation_ask(cli_conversation *conversation, const char *prompt, size_t length)
{
    add_to_gist(conversation, prompt, length);
    lw_status status = cli_turn_end(&conversation->turn, prompt, length, "");
    cli_progress_end();
    LW_TRY(status);

    cli_timeline *timeline = &conversation->timeline;
    LW_TRY(cli_timeline_mark(timeline, cli_turn_source(conversation->standing.turns, "assistant").text, 1));
    if (!conversation->rewrites) { /* or else the turn has made one, where the rewritten reply will start */
        LW_TRY(cli_timeline_checkpoint(timeline));
    }
    cli_conversation_expect_reply(conversation, timeline->at, 0);
    cli_conversation_seed(conversation);
    return LW_OK;
}

void cli_conversation_expect_reply(cli_conversation *conversation, cli_place start, uint64_t retries)
{
    conversation->standing.reply =
        (cli_last_reply){.fate = conversation->rewrites ? CLI_REPLY_WILL_GO : CLI_REPLY_STAYS,
                         .retries = retries,
                         .start = start};
    latest_gist(conversation)->assistant = (cli_gist){0};
}

void cli_conversation_seed(cli_conversation *conversation)
{
    const cli_standing *standing = &conversation->standing;
    uint64_t seed = conversation->seed;
    if (standing->turns > 1 || standing->reply.retries > 0) {
        uint64_t of_turn = lw_random_next(&seed) + standing->turns;
        seed = lw_random_next(&of_turn) + standing->reply.retries;
    }
    lw_stream_seed(conversation->stream, seed);
}

void cli_conversation_hear(cli_conversation *conversation, lw_token token, const char *text, size_t length)
{
    if (token >= 0) {
        cli_timeline_add_generated(&conversation->timeline, token);
    }
    if (length == 0) {
        return;
    }
    cli_gist_add(&latest_gist(conversation)->assistant, text, length);
    cli_last_reply *last = &conversation->standing.reply;
    last->ends_in_space = text[length - 1] == ' ';
    if (last->fate == CLI_REPLY_WILL_GO && last->length + length <= CLI_MOST_REPLY_BYTES) {
        memcpy(conversation->reply_text + last->length, text, length);
    }
    last->length += length;
}

void cli_conversation_warn(cli_conversation *conversation)
{
    cli_warn_of_tape(&conversation->tape_told, conversation->stream);
}

lw_status cli_check_sampling(const cli_settings *settings)
{
    if (cli_given(settings, CLI_TOP_P) && settings->top_p == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "--top-p must be above 0; 1 keeps all tokens");
    }
    return LW_OK;
}

lw_status cli_conversation_choose_sampling(cli_conversation *conversation)
{
    static const cli_option_id sampler_options[] = {CLI_TOP_K, CLI_TOP_P, CLI_MIN_P, CLI_SEED};

    const cli_settings *settings = conversation->settings;
    conversation->sampling = cli_sampling(settings, conversation->model, 0);
    bool samples = conversation->sampling.temperature > 0;
    bool had_seed = conversation->has_seed;
    uint64_t old_seed = conversation->seed;
    for (size_t i = 0; i < LW_COUNT(sampler_options); i++) {
        if (!samples && cli_given(settings, sampler_options[i])) {
            cli_note("%s has no effect at temperature 0; set --temp to sample",
                     cli_options[sampler_options[i]].name);
        }
    }
    if (cli_given(settings, CLI_SEED)) {
        conversation->seed = settings->seed;
        conversation->has_seed = true;
    } else if (samples) {
        uint32_t drawn = 0; /* short enough to retype */
        if (!conversation->has_seed && getentropy(&drawn, sizeof drawn) != 0) {
            return LW_FAIL(LW_ERROR_IO, "cannot draw a random seed (%s); give --seed", strerror(errno));
        }
        conversation->seed = conversation->has_seed ? conversation->seed : drawn;
        conversation->has_seed = true;
        cli_remark("sampling with --seed %" PRIu64, conversation->seed);
    }
    if (conversation->has_seed != had_seed || conversation->seed != old_seed) {
        cli_conversation_seed(conversation);
    }
    return LW_OK;
}

lw_status cli_conversation_open(cli_conversation *out, const lw_model *model, const cli_settings *settings)
{
    *out = (cli_conversation){.settings = settings, .model = model};

    LW_TRY(cli_markup_open(&out->markup, lw_model_tokenizer(model), settings));
    uint32_t pinned = 0;
    LW_TRY(cli_markup_count_pinned(&pinned, &out->markup, settings));
    cli_stream_plan plan;
    LW_TRY(cli_plan_conversation(&plan, model, pinned, settings));
    LW_TRY(lw_stream_create(&out->stream, model, &plan.options));
    out->timeline.stream = out->stream;
    LW_TRY(settings->state ? cli_require_tape(out->stream, settings->state) : LW_OK);
    cli_conversation_warn(out);
    return LW_OK;
}

lw_status cli_conversation_resume(cli_conversation *out, const lw_model *model, const cli_settings *settings,
                                  lw_stream *stream, const cli_state_note *note)
{
    *out = (cli_conversation){.settings = settings,
                              .model = model,
                              .stream = stream,
                              .timeline.stream = stream,
                              .standing = note->standing,
                              .has_seed = note->has_seed,
                              .seed = note->seed,
                              .reused_tokens = cli_stream_info(stream).tokens};
    if (note->chat_template.text) {
        LW_TRY(lw_chat_template_parse(&out->markup.custom, note->chat_template.text,
                                      note->chat_template.length, settings->state));
    }
    out->markup.format = lw_chat_format_of(lw_model_tokenizer(model), out->markup.custom);

    LW_TRY(cli_conversation_allow_turns(out));
    if (note->reply.text) {
        memcpy(out->reply_text, note->reply.text, note->reply.length);
    }
    cli_conversation_warn(out);
    return LW_OK;
}

lw_status cli_conversation_allow_turns(cli_conversation *conversation)
{
    conversation->reply_text = lw_alloc(CLI_MOST_REPLY_BYTES, 1);
    if (!conversation->reply_text) {
        return LW_ERROR_MEMORY;
    }
    const cli_settings *settings = conversation->settings;
    return settings->raw ? LW_OK
                         : cli_markup_rewrites(&conversation->rewrites, &conversation->markup, settings);
}

void cli_conversation_close(cli_conversation *conversation)
{
    cli_partial_close(&conversation->partial);
    cli_turn_close(&conversation->turn);
    cli_markup_close(&conversation->markup);
    cli_timeline_close(&conversation->timeline);
    free(conversation->reply_text);
    *conversation = (cli_conversation){0};
}

void cli_conversation_reset(cli_conversation *conversation)
{
    cli_timeline_reset(&conversation->timeline);
    conversation->standing = (cli_standing){0};
    conversation->reused_tokens = 0;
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

void cli_conversation_report(const cli_conversation *conversation, cli_say_fn say)
{
    lw_stream_info state = cli_stream_info(conversation->stream);
    if (conversation->reused_tokens > 0) {
        say("reused     %s", cli_tokens(conversation->reused_tokens).text);
    }
    say("read       %s", describe_tally(conversation->read).text);
    say("generated  %s", describe_tally(conversation->generated).text);
    say("held       %s", cli_state_contents(&state).text);
    say("memory     %s", cli_memory_in_use(&state).text);
    const cli_timeline *timeline = &conversation->timeline;
    if (timeline->snapshots.count > 0) {
        say("snapshots  %zu, which take %s beside the state", timeline->snapshots.count,
            cli_bytes(cli_snapshots_bytes(&timeline->snapshots)).text);
    }
    if (timeline->journal.is_open) {
        say("journal    %s on disk", cli_bytes(timeline->journal.store.bytes).text);
    }
    lw_recall_info tape = cli_recall_info(conversation->stream);
    if (tape.state == LW_RECALL_ON || tape.state == LW_RECALL_FULL) {
        say("tape       %s, %s on disk", cli_tokens(tape.tape_tokens).text, cli_bytes(tape.tape_bytes).text);
    }
}

void cli_conversation_note_overrun(const cli_conversation *conversation)
{
    lw_stream_info state = cli_stream_info(conversation->stream);
    uint32_t trained = cli_model_info(conversation->model).trained_length;
    if (state.attention == LW_ATTENTION_EXACT && state.tokens > trained) {
        cli_note("exact attention went past the %s that the model was trained on, where replies degrade",
                 cli_tokens(trained).text);
    }
}
