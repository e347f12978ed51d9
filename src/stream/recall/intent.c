#include "stream/recall/intent.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "stream/stream.h"
#include "tokenizer/tokens.h"

enum {
    WINDOW = 2 * LW_BLOCK,
    SCORED_TOKENS = 24, /* of a question. Each takes a row of logits */
    SCORED_BYTES = 256
};

#define LIST(heading, items) "Messages about a long text, in any language. " heading ":\n" items "-"

/* No question is compared with these. They only show the model what kind of list it is in. */
static const char *const lists[LW_INTENTS] = {
    [LW_INTENT_DETAIL] = LIST("About one detail in it", "- What did Anna buy at the market?\n"
                                                        "- Why did the build break?\n"
                                                        "- When is my appointment?\n"
                                                        "- Which function sets the limit?\n"),
    [LW_INTENT_START] = LIST("About its title page or opening", "- Who is the author?\n"
                                                                "- Qui l'a écrit ?\n"
                                                                "- What is the name of this work?\n"
                                                                "- How does the text start?\n"),
    [LW_INTENT_END] = LIST("About its ending", "- What happens at the end?\n"
                                               "- ¿Cómo termina?\n"
                                               "- What are the last words?\n"
                                               "- How does the book finish?\n"),
    [LW_INTENT_SUMMARY] = LIST("Asking for a summary of all of it", "- Give me an overview.\n"
                                                                    "- Fais un résumé.\n"
                                                                    "- What is the document about?\n"
                                                                    "- Summarize the text\n"),
    [LW_INTENT_EVERY] = LIST("Asking to list or count all cases", "- List all the people who were invited.\n"
                                                                  "- Elenca tutte le città.\n"
                                                                  "- How many times is it mentioned?\n"
                                                                  "- Find every complaint.\n"),
    [LW_INTENT_TALK] = LIST("Small talk, not about the text", "- Thank you, that helps.\n"
                                                              "- Buenos días\n"
                                                              "- Write a haiku about rain.\n"
                                                              "- Hi there!\n"),
};

typedef struct weighing {
    lw_stream *stream;
    lw_token_list question;
    lw_token_list list;
    float *logits; /* a row for each token of the question */
} weighing;

static double log_probability(const float *logits, size_t count, lw_token token)
{
    float greatest = logits[0];
    for (size_t i = 1; i < count; i++) {
        greatest = logits[i] > greatest ? logits[i] : greatest;
    }
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += expf(logits[i] - greatest);
    }
    return logits[token] - greatest - log(sum);
}

static lw_status weigh(double *out, weighing *w, const char *list)
{
    const lw_model *model = w->stream->model;
    lw_token bos = lw_tokenizer_bos(model->tokenizer);
    w->list.count = 0;
    LW_TRY(lw_token_list_add(&w->list, &bos, bos >= 0 ? 1 : 0));
    LW_TRY(lw_encode_whole(model->tokenizer, list, strlen(list), LW_SPAN_TEXT, lw_token_list_add, &w->list));
    size_t last = w->list.count - 1;
    size_t scored = lw_min(w->question.count, SCORED_TOKENS);
    LW_TRY(lw_token_list_add(&w->list, w->question.items, scored));

    lw_stream_reset(w->stream);
    LW_TRY(lw_stream_feed(w->stream, w->list.items, last, NULL, NULL));
    LW_TRY(
        lw_stream_feed_batch(&(lw_feed){w->stream, w->list.items + last, scored, w->logits}, 1, NULL, NULL));
    *out = 0;
    for (size_t i = 0; i < scored; i++) {
        *out +=
            log_probability(w->logits + i * model->config.vocab, model->config.vocab, w->question.items[i]);
    }
    return LW_OK;
}

static lw_status prepare(weighing *w, const lw_model *model, lw_string question)
{
    char line[SCORED_BYTES + sizeof " \n"] = " ";
    const char *end = memchr(question.text, '\n', question.length);
    size_t length = lw_min(end ? (size_t)(end - question.text) : question.length, SCORED_BYTES);
    memcpy(line + 1, question.text, length);
    line[length + 1] = '\n';
    LW_TRY(lw_encode_sequel(model->tokenizer, line, length + 2, lw_token_list_add, &w->question));

    lw_stream_options options = LW_STREAM_OPTIONS_INIT;
    options.attention = LW_ATTENTION_WINDOW;
    options.window = (uint32_t)lw_min(WINDOW, lw_ceil_div(model->config.trained_length, 2));
    LW_TRY(lw_stream_create(&w->stream, model, &options));
    w->logits = lw_alloc(lw_min(w->question.count, SCORED_TOKENS) * model->config.vocab, sizeof(float));
    return w->logits ? LW_OK : LW_ERROR_MEMORY;
}

lw_status lw_weigh_intents(double out[LW_INTENTS], const lw_model *model, lw_string question,
                           lw_progress_fn on_progress, void *user)
{
    weighing w = {0};
    lw_status status = prepare(&w, model, question);
    for (lw_intent intent = 0; intent < LW_INTENTS && status == LW_OK; intent++) {
        bool goes_on = !on_progress || on_progress(user, 0, 0);
        status = goes_on ? LW_OK : LW_FAIL(LW_CANCELLED, "recall was cancelled");
        if (goes_on) {
            status = weigh(&out[intent], &w, lists[intent]);
        }
    }
    lw_stream_free(w.stream);
    free(w.question.items);
    free(w.list.items);
    free(w.logits);
    return status;
}
