/* longwave eval recall: plant facts in a long text, read it once, and ask for them. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "chat/conversation.h"
#include "cli/chat/recalled.h"
#include "cli/command.h"
#include "cli/eval/filler.h"
#include "cli/eval/quiz.h"
#include "cli/eval/scores.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"

enum {
    TOKENS_PER_ANSWER = 16
};

typedef struct hearing {
    const cli_trial *trial;
    cli_answer *answer;
    size_t length;
} hearing;

static bool on_reply(void *user, lw_token token, const char *text, size_t length)
{
    (void)token;
    hearing *heard = user;
    char *reply = heard->answer->reply;
    if (heard->length + length >= CLI_REPLY_BYTES) {
        return false;
    }
    memcpy(reply + heard->length, text, length);
    heard->length += length;
    reply[heard->length] = '\0';
    return !cli_reply_is_settled(reply, heard->trial->answers, heard->trial->answer_count) &&
           !cli_interrupted();
}

/* Both contexts are asked through here, so that they differ in nothing else. */
static lw_status ask(cli_answer *out, const cli_trial *trial, lw_conversation *conversation)
{
    lw_chat_part question = {.text = trial->question.text, .length = strlen(trial->question.text)};
    LW_TRY(lw_feeder_add(&conversation->feeder, &question, false));
    LW_TRY(lw_feeder_ask(&conversation->feeder, LW_EVENT_RECALL));
    LW_TRY(lw_feeder_open_reply(&conversation->feeder, trial->opening.text));

    out->context = lw_stream_info_of(conversation->stream).tokens;
    hearing heard = {trial, out, 0};
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = TOKENS_PER_ANSWER * trial->answer_count;
    options.sampling = &(lw_sampling)LW_SAMPLING_INIT;
    options.on_reply = on_reply;
    options.user = &heard;
    lw_finish finish = LW_FINISH_END;
    LW_TRY(lw_stream_generate(&finish, conversation->stream, &options));
    out->score = cli_score_reply(out->reply, trial->answers, trial->answer_count);
    return cli_check_interrupt();
}

/* The whole sentence: a value is of no use without its key. */
static bool was_recalled(const cli_fact *fact, const lw_stream *stream)
{
    for (size_t i = 0; i < lw_recall_info_of(stream).passages; i++) {
        if (strstr(cli_passage(stream, i).text, fact->sentence.text)) {
            return true;
        }
    }
    return false;
}

/* Asks in the turn that is being read, and leaves the stream after the reply. Sets the trial's `far`,
 * `retrieved` and `in_window`. */
static lw_status ask_far(cli_trial *trial, lw_conversation *conversation)
{
    lw_stream_info state = lw_stream_info_of(conversation->stream);
    LW_TRY(ask(&trial->far, trial, conversation));

    size_t retrieved = 0;
    size_t in_window = 0;
    for (size_t i = 0; i < trial->answer_count; i++) {
        retrieved += was_recalled(&trial->facts[i], conversation->stream);
        in_window +=
            state.exact_tokens == state.tokens || trial->facts[i].planted + state.window >= state.tokens;
    }
    trial->retrieved = (double)retrieved / (double)trial->answer_count;
    trial->in_window = (double)in_window / (double)trial->answer_count;
    return LW_OK;
}

static lw_status write_text(lw_feeder *feeder, const char *text, size_t length)
{
    return lw_feeder_write(feeder, text, length, LW_SPAN_TEXT);
}

/* Writes a fact before the sentence `next`, parted from the text as that is. */
static lw_status plant(lw_feeder *feeder, const cli_fact *fact, const char *next)
{
    if (feeder->text.has_begun) {
        LW_TRY(write_text(feeder, next[0] == '\n' ? "\n" : " ", 1));
    }
    LW_TRY(write_text(feeder, fact->sentence.text, strlen(fact->sentence.text)));
    return next[0] == '\n' || next[0] == ' ' || next[0] == '\0' ? LW_OK : write_text(feeder, " ", 1);
}

static lw_status write_excerpt(lw_feeder *feeder, cli_trial *trial, uint64_t length)
{
    cli_fact *facts[CLI_MOST_FACTS];
    for (size_t i = 0; i < trial->fact_count; i++) {
        facts[i] = &trial->facts[i];
    }
    qsort(facts, trial->fact_count, sizeof(cli_fact *), cli_compare_facts);

    size_t at = 0;
    for (size_t i = 0; i < trial->fact_count; i++) {
        double due = (double)facts[i]->due / (double)length * (double)trial->excerpt_length;
        size_t end = at;
        while ((double)end < due) {
            end += cli_sentence_length(trial->excerpt + end, trial->excerpt_length - end);
        }
        LW_TRY(write_text(feeder, trial->excerpt + at, end - at));
        LW_TRY(plant(feeder, facts[i], trial->excerpt + end));
        at = end;
    }
    return write_text(feeder, trial->excerpt + at, trial->excerpt_length - at);
}

/* Starts the conversation again, with the trial's facts in its excerpt: in the same order, and at the same
 * depths, as in the text of `length` tokens. Sets the trial's `near`. */
static lw_status ask_near(cli_trial *trial, uint64_t length, lw_conversation *conversation)
{
    lw_conversation_reset(conversation);
    LW_TRY(lw_conversation_begin_message(conversation));
    LW_TRY(write_excerpt(&conversation->feeder, trial, length));
    return ask(&trial->near, trial, conversation);
}

enum {
    /* An excerpt starts this many tokens before its fact, and early enough to be whole when it is needed. */
    EXCERPT_LEAD = 128,
    EXCERPT_TOKENS = 768
};

typedef struct recall_evaluation {
    const cli_settings *settings;
    cli_inputs files;
    cli_filler filler;
    cli_quiz quiz;
    lw_model *model;
    lw_conversation *far;
    lw_conversation *near;

    size_t planted; /* of the quiz's facts */
    uint64_t fact_bytes;
    uint64_t filler_bytes;
    json_t *rounds;
} recall_evaluation;

static void add_to_excerpts(recall_evaluation *current, const char *sentence, uint64_t position)
{
    size_t length = strlen(sentence);
    for (size_t i = 0; i < current->quiz.trial_count; i++) {
        cli_trial *trial = &current->quiz.trials[i];
        bool has_begun = position + EXCERPT_LEAD >= trial->facts[0].due ||
                         position + EXCERPT_TOKENS >= current->settings->lengths.items[trial->length];
        if (has_begun && trial->excerpt_length + length <= CLI_EXCERPT_BYTES && !trial->excerpt_is_whole) {
            memcpy(trial->excerpt + trial->excerpt_length, sentence, length);
            trial->excerpt_length += length;
        } else if (has_begun) {
            trial->excerpt_is_whole = true;
        }
    }
}

static lw_status plant_due(recall_evaluation *current, uint64_t before, const char *next)
{
    lw_feeder *feeder = &current->far->feeder;
    while (current->planted < current->quiz.fact_count &&
           current->quiz.facts[current->planted]->due < before) {
        cli_fact *fact = current->quiz.facts[current->planted++];
        fact->planted = lw_backlog_end(&feeder->composer.held);
        current->fact_bytes += strlen(fact->sentence.text);
        LW_TRY(plant(feeder, fact, next));
    }
    return LW_OK;
}

/* Stops at the first sentence end at or past `length` tokens. */
static lw_status read_to(recall_evaluation *current, uint64_t length)
{
    lw_feeder *feeder = &current->far->feeder;
    current->far->prefill.expected_tokens = length;
    for (uint64_t at = 0; (at = lw_backlog_end(&feeder->composer.held)) < length;) {
        const char *sentence = NULL;
        LW_TRY(cli_filler_next(&sentence, &current->filler));
        add_to_excerpts(current, sentence, at);
        LW_TRY(plant_due(current, at, sentence));
        LW_TRY(lw_feeder_write(feeder, sentence, strlen(sentence), LW_SPAN_TEXT));
        current->filler_bytes += strlen(sentence);
    }
    LW_TRY(plant_due(current, length, ""));
    LW_TRY(lw_composer_flush(&feeder->composer, 0));
    current->far->prefill.expected_tokens = 0;
    cli_progress_end();
    return LW_OK;
}

/* Leaves the stream, and the turn that it is reading, as they were. */
static lw_status ask_all(recall_evaluation *current, cli_trial *trials, size_t count,
                         const lw_snapshot *snapshot)
{
    lw_conversation *far = current->far;
    const lw_message_text text = far->feeder.text;
    const lw_tally read = far->read;
    for (size_t i = 0; i < count; i++) {
        cli_progress("asking", i, count, cli_task_names[trials[i].task]);
        LW_TRY(ask_far(&trials[i], far));
        LW_TRY(lw_snapshot_restore(far->stream, snapshot));
        LW_TRY(lw_feeder_rewind(&far->feeder, &text, far->stream->tokens));
        far->read = read;
        LW_TRY(ask_near(&trials[i], current->settings->lengths.items[trials[i].length], current->near));
    }
    cli_progress_end();
    return LW_OK;
}

static double planted_share(const recall_evaluation *current)
{
    return (double)current->fact_bytes / (double)(current->fact_bytes + current->filler_bytes);
}

static void print_round(const recall_evaluation *current, cli_round round, cli_say_fn say)
{
    const lw_stream *stream = current->far->stream;
    lw_stream_info state = lw_stream_info_of(stream);
    say("after %s: %s", lw_say_tokens(state.tokens).text, cli_state_contents(&state).text);
    cli_print_scores(round, say);
    say("%s, tape %s on disk", cli_memory_in_use(&state).text,
        lw_say_bytes(lw_recall_info_of(stream).tape_bytes).text);
}

static json_t *round_as_json(const recall_evaluation *current, cli_round round, uint64_t length)
{
    lw_stream_info state = lw_stream_info_of(current->far->stream);
    const cli_json_count counts[] = {
        {"tokens", length},
        {"prompt_tokens", state.tokens},
        {"text_repeats", current->filler.repeats},
        {"seed", current->settings->fact_seed},
    };
    json_t *result = cli_json_with_counts(json_object(), counts, LW_COUNT(counts));
    result = cli_json_merge(result,
                            json_pack("{sf so}", "planted_share", planted_share(current), "prompt_tps",
                                      cli_json_speed(current->far->read.tokens, current->far->read.seconds)));
    result = cli_json_with_tape(cli_json_with_state(result, &state), current->far->stream);
    return cli_json_with_warnings(cli_json_merge(result, cli_json_scores(round)));
}

static void note_doubts(const recall_evaluation *current)
{
    if (current->filler.repeats > 0) {
        cli_note("the text is too short, and was started again %s time%s",
                 lw_say_count(current->filler.repeats).text, current->filler.repeats == 1 ? "" : "s");
    }
    if (planted_share(current) > 0.5) {
        cli_note("most of the text is planted facts; ask for more --tokens, or fewer --trials or --tasks");
    }
}

static lw_status run_round(recall_evaluation *current, size_t index)
{
    const cli_settings *settings = current->settings;
    size_t count = current->quiz.trial_count / settings->lengths.count;
    cli_trial *trials = current->quiz.trials + index * count;
    LW_TRY(read_to(current, settings->lengths.items[index]));

    lw_snapshot *snapshot = NULL;
    LW_TRY(lw_snapshot_take(&snapshot, current->far->stream));
    lw_status status = ask_all(current, trials, count, snapshot);
    lw_snapshot_free(snapshot);
    LW_TRY(status);

    size_t lasting = cli_count_warnings(); /* the doubts are about this length alone */
    note_doubts(current);

    cli_round round = {trials, count, settings->bands};
    if (!settings->json) {
        cli_print("%s", index > 0 ? "\n" : "");
        print_round(current, round, cli_print_line);
        return cli_flush();
    }
    if (settings->lengths.count > 1) {
        print_round(current, round, cli_tell);
    }
    current->rounds =
        lw_json_append(current->rounds, round_as_json(current, round, settings->lengths.items[index]));
    cli_forget_warnings(lasting);
    return LW_OK;
}

/* The greatest length's result, with all of them under `by_length` if there are several. */
static lw_status print_json(json_t *rounds)
{
    size_t count = json_array_size(rounds);
    json_t *result = json_copy(json_array_get(rounds, count - 1));
    return cli_print_json(count > 1 ? cli_json_merge(result, json_pack("{sO}", "by_length", rounds))
                                    : result);
}

static lw_status check_call(const cli_settings *settings)
{
    if (settings->files.count == 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "eval recall needs a text: -f FILE, or -f - for standard input");
    }
    for (size_t i = 1; i < settings->lengths.count; i++) {
        if (settings->lengths.items[i] <= settings->lengths.items[i - 1]) {
            return LW_FAIL(LW_ERROR_ARGUMENT, "each length in --tokens must be above the one before it");
        }
    }
    return LW_OK;
}

static lw_status prepare(recall_evaluation *current)
{
    const cli_settings *settings = current->settings;
    LW_TRY(check_call(settings));
    LW_TRY(cli_quiz_draw(&current->quiz, settings));
    LW_TRY(cli_inputs_open(&current->files, &settings->files, cli_documents(settings)));
    LW_TRY(lw_text_file_wait(current->files.parts[0].file));
    current->filler = (cli_filler){.files = &current->files, .quiz = &current->quiz};

    LW_TRY(cli_load_model(&current->model, settings));
    lw_conversation_options options = settings->chat;
    options.one_turn = true;
    LW_TRY(lw_conversation_create(&current->far, current->model, &options));
    options = (lw_conversation_options){options.size,          options.system,
                                        options.chat_template, .attention = LW_ATTENTION_EXACT,
                                        .one_turn = true,      .observer = options.observer};
    LW_TRY(lw_conversation_create(&current->near, current->model, &options));
    return lw_conversation_begin_message(current->far);
}

static lw_status evaluate(recall_evaluation *current)
{
    LW_TRY(prepare(current));
    for (size_t i = 0; i < current->settings->lengths.count; i++) {
        LW_TRY(run_round(current, i));
    }
    return current->settings->json ? print_json(current->rounds) : LW_OK;
}

static lw_status run(const cli_settings *settings)
{
    recall_evaluation current = {.settings = settings, .rounds = json_array()};
    lw_status status = evaluate(&current);
    json_decref(current.rounds);
    lw_conversation_free(current.near);
    lw_conversation_free(current.far);
    lw_model_free(current.model);
    cli_quiz_free(&current.quiz);
    cli_inputs_close(&current.files);
    return status;
}

const cli_command cli_recall_command = {
    .name = "eval recall",
    .usage = "-f FILE... [--tokens N]",
    .summary = "plant facts in a long text, and ask for them",
    .details = "Plants facts at all depths of the first N tokens of a text, and reads that once. "
               "Then asks for each fact from the same state. Beside every score stands the model's own on a "
               "short context.",
    .example = "-f book.txt --tokens 8192,131072 --tasks single,keys",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_BIT(CLI_READ_ALL) |
               CLI_FILES_OPTIONS | CLI_MARKUP_OPTIONS | CLI_BIT(CLI_LENGTHS) | CLI_BIT(CLI_TASKS) |
               CLI_BIT(CLI_BANDS) | CLI_BIT(CLI_TRIALS) | CLI_BIT(CLI_FACT_SEED) | CLI_BIT(CLI_JSON),
    .run = run,
};
