/* longwave eval qa: people's own questions about long texts, and what users would do instead. */
#include "cli/eval/qa.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/machine.h"
#include "chat/conversation.h"
#include "cli/chat/recalled.h"
#include "cli/command.h"
#include "cli/eval/bm25.h"
#include "cli/eval/marks.h"
#include "cli/setup/load.h"
#include "cli/term/console.h"
#include "cli/term/output.h"
#include "cli/term/signals.h"
#include "stream/recall/search.h"

const char *const cli_method_names[] = {[CLI_METHOD_LONGWAVE] = "longwave",
                                        [CLI_METHOD_BM25] = "bm25",
                                        [CLI_METHOD_EXACT] = "exact",
                                        [CLI_METHOD_EVIDENCE] = "evidence",
                                        [CLI_METHODS] = NULL};

typedef enum qa_measure {
    FOUND,
    RIGHT,
    ROUGE,
    TEXT_SECONDS,
    FIRST_SECONDS,
    MEASURES
} qa_measure;

static const char *const measure_names[] = {"found", "right", "rouge_l", "text_seconds",
                                            "first_token_seconds"};

/* Of one question. A measure that does not apply is NaN. */
typedef struct qa_outcome {
    double of[MEASURES];
    double start;
    FILE *stream;
    char *reply;
    size_t length;
    size_t tokens;
    size_t marked; /* bytes of the reply */
} qa_outcome;

typedef struct qa_evaluation {
    const cli_settings *settings;
    cli_questions questions;
    lw_model *model;
    size_t slots;
    json_t *rows; /* one for each question */
    size_t asked[CLI_METHODS];
    double sums[CLI_METHODS][MEASURES];
    size_t counts[CLI_METHODS][MEASURES];

    /* Of the present text and method. */
    char *text;
    size_t length;
    cli_method method;
    lw_conversation *conversation;
    lw_conversation_snapshot *snapshot; /* after the text */
    cli_bm25 index;
    double text_seconds;
} qa_evaluation;

static bool on_reply(void *user, lw_token token, const char *text, size_t length)
{
    qa_outcome *outcome = user;
    outcome->of[FIRST_SECONDS] = fmin(outcome->of[FIRST_SECONDS], lw_seconds() - outcome->start);
    outcome->tokens += token >= 0;
    outcome->marked += outcome->tokens <= CLI_MARKED_TOKENS ? length : 0;
    return fwrite(text, 1, length, outcome->stream) == length;
}

static lw_status answer(qa_outcome *out, const qa_evaluation *e, const cli_question *question)
{
    lw_chat_part part = {.text = question->words.text, .length = question->words.length};
    bool is_whole = e->settings->whole && e->method == CLI_METHOD_LONGWAVE;
    LW_TRY((is_whole ? lw_conversation_send_whole : lw_conversation_send)(e->conversation, &part, 1));
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = e->settings->max_tokens;
    options.sampling = &(lw_sampling)LW_SAMPLING_INIT;
    options.on_reply = on_reply;
    options.user = out;
    out->stream = open_memstream(&out->reply, &out->length);
    lw_finish finish = LW_FINISH_CANCELLED;
    lw_status status = out->stream ? lw_conversation_reply(&finish, e->conversation, &options) : LW_OK;
    bool is_kept = out->stream && fclose(out->stream) == 0 && out->reply && finish != LW_FINISH_CANCELLED;
    LW_TRY(status);
    LW_TRY(cli_check_interrupt());
    LW_TRY(is_kept ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the reply"));
    LW_TRY(cli_mark_right(&out->of[RIGHT], question, (lw_string){out->reply, out->marked}));
    return cli_mark_rouge(&out->of[ROUGE], question, (lw_string){out->reply, out->length});
}

/* Where a passage is in the text: by its words, on its first line or after it. */
static cli_span locate(const qa_evaluation *e, lw_passage passage)
{
    const char *end = e->text + e->length;
    const char *at = e->text;
    for (uint64_t line = 1; line < passage.first_line && at < end; at++) {
        line += *at == '\n';
    }
    size_t blank = strspn(passage.text, "\r\n");
    lw_string words = {passage.text + blank, passage.length - blank};
    while (words.length > 0 && words.text[words.length - 1] == '\n') { /* the message's, after the text */
        words.length--;
    }
    const char *found = memmem(at, (size_t)(end - at), words.text, words.length);
    size_t start = (size_t)((found ? found : at) - e->text); /* a tokenizer may have normalised them */
    return (cli_span){start, lw_min(e->length, start + words.length)};
}

static double mark_passages(const qa_evaluation *e, const cli_question *question)
{
    const lw_stream *stream = e->conversation->stream;
    lw_recall_info info = lw_recall_info_of(stream);
    cli_span spans[LW_TAPE_MAX_PASSAGES];
    for (size_t i = 0; i < info.passages; i++) {
        spans[i] = locate(e, cli_passage(stream, i));
    }
    bool has_looked = info.lookup == LW_LOOKUP_FOUND || info.lookup == LW_LOOKUP_EMPTY;
    return has_looked ? cli_mark_found(question, spans, info.passages) : NAN;
}

/* With no reply, the passages need not be read, and are looked up however short the text. */
static lw_status ask_after_text(qa_outcome *out, const qa_evaluation *e, const cli_question *question)
{
    lw_stream *stream = e->conversation->stream;
    if (e->settings->max_tokens > 0) {
        LW_TRY(lw_conversation_snapshot_restore(e->conversation, e->snapshot));
        out->start = lw_seconds();
        LW_TRY(answer(out, e, question));
    } else if (stream->recorder.tape) {
        lw_passages_clear(stream->passages);
        LW_TRY(lw_search_tape(&(lw_tape_aim){LW_AIM_WORDS}, stream, (lw_inquiry){.question = question->words},
                              cli_until_interrupted, NULL));
    }
    out->of[FOUND] = mark_passages(e, question);
    return LW_OK;
}

static lw_status write_span(const qa_evaluation *e, cli_span span)
{
    lw_chat_part part = {.text = e->text + span.start, .length = span.end - span.start};
    return lw_feeder_add(&e->conversation->feeder, &part, false);
}

/* Starts afresh, with some of the text as paragraphs before the question. */
static lw_status ask_after_pieces(qa_outcome *out, qa_evaluation *e, const cli_question *question)
{
    const json_t *evidence =
        e->method == CLI_METHOD_EVIDENCE ? json_object_get(question->json, "evidence") : NULL;
    if (e->method == CLI_METHOD_BM25) {
        LW_TRY(cli_bm25_search(&e->index, question->words, e->slots));
        out->of[FOUND] = cli_mark_found(question, e->index.chosen, e->index.chosen_count);
    }
    if (e->settings->max_tokens == 0) {
        return LW_OK;
    }
    lw_conversation_reset(e->conversation);
    LW_TRY(lw_conversation_begin_message(e->conversation));
    for (size_t i = 0; i < e->index.chosen_count; i++) {
        LW_TRY(write_span(e, e->index.chosen[i]));
    }
    for (size_t i = 0; i < json_array_size(evidence); i++) {
        LW_TRY(write_span(e, cli_span_of(json_array_get(evidence, i))));
    }
    LW_TRY(lw_conversation_leave_open(e->conversation));
    return answer(out, e, question);
}

static json_t *add_measures(json_t *object, const double *values)
{
    for (size_t i = 0; i < MEASURES; i++) {
        object = lw_json_set(object, measure_names[i], cli_json_measure(values[i]));
    }
    return object;
}

static lw_status ask(qa_evaluation *e, const cli_question *question)
{
    qa_outcome outcome = {{NAN, NAN, NAN, e->text_seconds, NAN}, .start = lw_seconds()};
    lw_status status =
        e->snapshot ? ask_after_text(&outcome, e, question) : ask_after_pieces(&outcome, e, question);
    if (status == LW_OK) {
        json_t *result =
            json_pack("{so}", "reply", outcome.reply ? lw_json_text(outcome.reply) : json_null());
        json_t *row = json_array_get(e->rows, (size_t)(question - e->questions.items));
        if (json_object_set_new(row, cli_method_names[e->method], add_measures(result, outcome.of)) != 0) {
            status = LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the results");
        }
    }
    free(outcome.reply);
    e->asked[e->method]++;
    for (size_t i = 0; i < MEASURES; i++) {
        e->sums[e->method][i] += isnan(outcome.of[i]) ? 0 : outcome.of[i];
        e->counts[e->method][i] += isnan(outcome.of[i]) ? 0U : 1U;
    }
    return status;
}

/* With no replies to come, all of it goes only to the tape. */
static lw_status write_text(const qa_evaluation *e, const char *name)
{
    lw_conversation *c = e->conversation;
    lw_chat_part part = {.source = name, .text = e->text, .length = e->length};
    if (e->settings->max_tokens > 0) {
        return lw_conversation_write(c, &part, 1);
    }
    LW_TRY(lw_conversation_begin_message(c));
    c->undo.player.skimming = true;
    LW_TRY(lw_feeder_add(&c->feeder, &part, false));
    return lw_conversation_leave_open(c);
}

/* Leaves the conversation NULL if the method is to be passed over for this text. */
static lw_status take_text(qa_evaluation *e, const char *name)
{
    lw_conversation_options options = e->settings->chat;
    options.one_turn = true;
    options.reads_all = options.reads_all || e->settings->max_tokens == 0;
    if (e->method != CLI_METHOD_LONGWAVE) {
        options = (lw_conversation_options){options.size,          options.system,
                                            options.chat_template, .attention = LW_ATTENTION_EXACT,
                                            .one_turn = true,      .observer = options.observer};
    }
    size_t tokens = 0;
    if (e->method == CLI_METHOD_EXACT) {
        LW_TRY(lw_encode_sequel(e->model->tokenizer, e->text, e->length, lw_token_count_add, &tokens));
    }
    if (tokens > e->model->config.trained_length) {
        cli_note("exact attention passes over %s, which is longer than the model was trained on", name);
        return LW_OK;
    }
    LW_TRY(lw_conversation_create(&e->conversation, e->model, &options));
    double start = lw_seconds();
    if (e->method == CLI_METHOD_BM25) {
        LW_TRY(cli_bm25_index(&e->index, (lw_string){e->text, e->length}, e->model->tokenizer));
    } else if (e->method != CLI_METHOD_EVIDENCE) {
        LW_TRY(write_text(e, name));
    }
    e->text_seconds = lw_seconds() - start;
    bool has_read = e->method == CLI_METHOD_LONGWAVE || e->method == CLI_METHOD_EXACT;
    return has_read ? lw_conversation_snapshot_take(&e->snapshot, e->conversation) : LW_OK;
}

static lw_status ask_all(qa_evaluation *e, const cli_question *first, const cli_question *end)
{
    lw_status status = take_text(e, first->doc);
    for (const cli_question *q = first; q < end && e->conversation && status == LW_OK; q++) {
        cli_progress(cli_method_names[e->method], (uint64_t)(q - e->questions.items), e->questions.count,
                     q->doc);
        bool has_evidence = json_array_size(json_object_get(q->json, "evidence")) > 0;
        status = has_evidence || e->method != CLI_METHOD_EVIDENCE ? ask(e, q) : LW_OK;
        status = status == LW_OK ? cli_check_interrupt() : status;
    }
    cli_progress_end();
    lw_conversation_snapshot_free(e->snapshot);
    lw_conversation_free(e->conversation);
    cli_bm25_free(&e->index);
    e->snapshot = NULL;
    e->conversation = NULL;
    return status;
}

/* Only checks the texts, unless it `asks`. */
static lw_status visit_texts(qa_evaluation *e, bool asks)
{
    const cli_question *last = e->questions.items + e->questions.count;
    for (const cli_question *first = e->questions.items, *end = first; first < last; first = end) {
        while (end < last && strcmp(end->doc, first->doc) == 0) {
            end++;
        }
        free(e->text);
        LW_TRY(cli_read_doc(&e->text, &e->length, e->settings->argument, first, end));
        for (e->method = 0; asks && e->method < CLI_METHODS; e->method++) {
            bool is_of_use = e->settings->max_tokens > 0 || e->method <= CLI_METHOD_BM25;
            LW_TRY(is_of_use && e->settings->methods & CLI_BIT(e->method) ? ask_all(e, first, end) : LW_OK);
        }
    }
    return LW_OK;
}

static void find_means(double out[MEASURES], const qa_evaluation *e, cli_method method)
{
    for (size_t i = 0; i < MEASURES; i++) {
        out[i] = e->counts[method][i] > 0 ? e->sums[method][i] / (double)e->counts[method][i] : NAN;
    }
}

static lw_phrase say_mean(double mean, int digits)
{
    return isnan(mean) ? lw_phrase_of("-") : lw_phrase_of("%.*f", digits, mean);
}

static lw_status print_result(const qa_evaluation *e)
{
    static const char format[] = "%-10s %9s %7s %7s %8s %9s %15s\n";
    json_t *methods = json_object();
    if (!e->settings->json) {
        cli_print(format, "method", "questions", "found", "right", "ROUGE-L", "text, s", "first token, s");
    }
    for (cli_method method = 0; method < CLI_METHODS; method++) {
        double of[MEASURES];
        find_means(of, e, method);
        if (e->asked[method] > 0) {
            methods = lw_json_set(methods, cli_method_names[method],
                                  add_measures(json_pack("{sI}", "count", (json_int_t)e->asked[method]), of));
        }
        if (e->asked[method] > 0 && !e->settings->json) {
            cli_print(format, cli_method_names[method], lw_say_count(e->asked[method]).text,
                      say_mean(of[FOUND], 3).text, say_mean(of[RIGHT], 3).text, say_mean(of[ROUGE], 3).text,
                      say_mean(of[TEXT_SECONDS], 1).text, say_mean(of[FIRST_SECONDS], 2).text);
        }
    }
    json_t *result = json_pack("{sI so sO}", "recall_slots", (json_int_t)e->slots, "methods", methods,
                               "questions", e->rows);
    if (e->settings->json) {
        return cli_print_json(cli_json_with_warnings(result));
    }
    json_decref(result);
    return LW_OK;
}

static lw_status evaluate(qa_evaluation *e)
{
    const cli_settings *settings = e->settings;
    if (!settings->argument) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "eval qa needs a file of questions");
    }
    LW_TRY(cli_questions_read(&e->questions, settings));
    LW_TRY(visit_texts(e, false));
    e->rows = json_array();
    for (const cli_question *q = e->questions.items; q < e->questions.items + e->questions.count; q++) {
        e->rows = lw_json_append(e->rows, json_pack("{sO? ss ss sO}", "id", json_object_get(q->json, "id"),
                                                    "doc", q->doc, "question", q->words.text, "answers",
                                                    json_object_get(q->json, "answers")));
    }
    LW_TRY(e->rows ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the results"));
    LW_TRY(cli_load_model(&e->model, settings));

    lw_chat_setup setup;
    lw_budget budget;
    lw_chat_setup_init(&setup, e->model, &settings->chat);
    LW_TRY(lw_budget_resolve(&budget, e->model, &setup.stream));
    LW_TRY(settings->whole ? lw_chat_check_whole(budget.recall_slots, false, &cli_observer) : LW_OK);
    LW_TRY(lw_budget_choose_slots(&budget, e->model, setup.recall.slots));
    e->slots = budget.recall_slots;
    LW_TRY(visit_texts(e, true));
    return print_result(e);
}

static lw_status run(const cli_settings *settings)
{
    qa_evaluation e = {.settings = settings};
    lw_status status = evaluate(&e);
    free(e.text);
    json_decref(e.rows);
    lw_model_free(e.model);
    cli_questions_free(&e.questions);
    return status;
}

const cli_command cli_qa_command = {
    .name = "eval qa",
    .usage = "QUESTIONS",
    .argument = "QUESTIONS",
    .summary = "ask people's questions about long texts, and mark the replies",
    .details =
        "Each line of the file is a JSON object with doc (a text beside the file), question, answers and "
        "evidence (ranges of bytes). Each text is read once, as run does, and each question is asked from "
        "that "
        "state. Beside that stand plain BM25 with as many tokens in the prompt, exact attention, and the "
        "evidence alone.",
    .example = "questions.jsonl --questions 100 --where kind=explicit",
    .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS | CLI_TAPE_OPTIONS | CLI_MARKUP_OPTIONS |
               CLI_BIT(CLI_ENCODING) | CLI_BIT(CLI_READ) | CLI_BIT(CLI_WHOLE) | CLI_BIT(CLI_QUESTIONS) |
               CLI_BIT(CLI_WHERE) | CLI_BIT(CLI_METHOD_LIST) | CLI_BIT(CLI_REPLY_TOKENS) |
               CLI_BIT(CLI_DRAW_SEED) | CLI_BIT(CLI_JSON),
    .run = run,
};
