#include "cli/eval/examiner.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cli/chat/recalled.h"
#include "cli/eval/filler.h"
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
    LW_TRY(lw_feeder_ask(&conversation->feeder, question.length));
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

lw_status cli_ask_far(cli_trial *trial, lw_conversation *conversation)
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

lw_status cli_plant(lw_feeder *feeder, const cli_fact *fact, const char *next)
{
    if (feeder->text.tail.length > 0) {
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
        LW_TRY(cli_plant(feeder, facts[i], trial->excerpt + end));
        at = end;
    }
    return write_text(feeder, trial->excerpt + at, trial->excerpt_length - at);
}

lw_status cli_ask_near(cli_trial *trial, uint64_t length, lw_conversation *conversation)
{
    lw_conversation_reset(conversation);
    LW_TRY(lw_conversation_begin_message(conversation));
    LW_TRY(write_excerpt(&conversation->feeder, trial, length));
    return ask(&trial->near, trial, conversation);
}
