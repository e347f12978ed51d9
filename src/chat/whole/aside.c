#include "chat/whole/aside.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "chat/whole/walk.h"

enum {
    MOST_REUSES = 64 /* of one start, before a longer one is tried */
};

#define SYSTEM "You are a careful reader."

/* Words of a system prompt that some templates act on: no thinking, and no heading with today's date. */
static const char *const switches[] = {"/no_think", "/system_override"};

lw_status lw_headway_report(const lw_headway *headway)
{
    return !headway->on_progress || headway->on_progress(headway->user, headway->done, headway->total)
               ? LW_OK
               : LW_FAIL(LW_CANCELLED, "reading was cancelled");
}

bool lw_headway_goes_on(void *headway, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    return lw_headway_report(headway) == LW_OK;
}

size_t lw_held_tokens(const lw_stream *stream)
{
    return stream->budget.shape.window + stream->budget.shape.cells;
}

/* A template that knows a switch takes it out of the message. */
static lw_status add_switch(lw_aside *aside, const char *word)
{
    char *system = lw_format("%s %s", aside->system, word);
    LW_TRY(system ? LW_OK : LW_ERROR_MEMORY);
    const lw_message messages[] = {{"system", system, strlen(system)}, lw_stand_in_message("user")};
    lw_rendering rendering;
    lw_status status = lw_lay_out(&rendering, aside->setup.format, messages, LW_COUNT(messages), true);
    lw_extent shown = status == LW_OK ? lw_find_message(rendering.text, 0) : (lw_extent){0};
    bool is_known = shown.end > 0 &&
                    !memmem(rendering.text.bytes + shown.start, shown.end - shown.start, word, strlen(word));
    lw_rendering_free(&rendering);
    free(is_known ? aside->system : system);
    aside->system = is_known ? system : aside->system;
    return status;
}

lw_status lw_aside_open(lw_aside *out, const lw_stream *beside, const lw_chat_format *format, size_t wanted,
                        lw_headway *headway)
{
    *out = (lw_aside){{beside->model, .format = *format, .stream = LW_STREAM_OPTIONS_INIT},
                      .system = lw_format(SYSTEM),
                      .headway = headway};
    LW_TRY(out->system ? LW_OK : LW_ERROR_MEMORY);
    out->setup.format.meter = NULL;
    out->setup.format.tools = NULL;
    out->setup.format.thinking = LW_THINK_DEFAULT;
    for (size_t i = 0; i < LW_COUNT(switches); i++) {
        LW_TRY(add_switch(out, switches[i]));
    }

    lw_stream_options *options = &out->setup.stream;
    options->window = (uint32_t)lw_min(beside->budget.shape.window, wanted);
    options->cells = (uint32_t)lw_min(beside->budget.shape.cells, wanted - options->window);
    options->attention = options->cells > 0 ? LW_ATTENTION_WAVE : LW_ATTENTION_WINDOW;
    LW_TRY(lw_stream_create(&out->stream, beside->model, options));
    out->capacity = options->window + options->cells;
    out->keeps_start = 2 * lw_held_tokens(out->stream) <= lw_held_tokens(beside);
    return LW_OK;
}

void lw_aside_close(lw_aside *aside)
{
    lw_snapshot_free(aside->start);
    lw_stream_free(aside->stream);
    lw_prompt_free(&aside->latest);
    free(aside->system);
    *aside = (lw_aside){0};
}

/* Up to this position. */
static lw_status feed(lw_aside *aside, const lw_prompt *prompt, size_t end)
{
    size_t start = aside->stream->tokens;
    return lw_stream_feed(aside->stream, prompt->tokens + start, end - start, lw_headway_goes_on,
                          aside->headway);
}

/* Leaves the stream somewhere in what the prompt shares with the latest. The logits are the same to the bit
 * wherever that is. */
static lw_status go_back(lw_aside *aside, const lw_prompt *prompt)
{
    size_t shared = 0;
    while (shared < lw_min(prompt->count - 1, aside->latest.count) &&
           prompt->tokens[shared] == aside->latest.tokens[shared]) {
        shared++;
    }
    bool serves = aside->start && aside->start->copy->tokens <= shared;
    if (serves) {
        LW_TRY(lw_snapshot_restore(aside->stream, aside->start));
    } else {
        lw_stream_reset(aside->stream);
    }
    aside->reuses = serves ? aside->reuses + 1 : 0;
    bool is_due = (aside->reuses & (aside->reuses - 1)) == 0 || aside->reuses % MOST_REUSES == 0;
    if (!aside->keeps_start || !is_due) {
        return LW_OK;
    }
    LW_TRY(feed(aside, prompt, shared));
    return aside->start ? lw_snapshot_retake(aside->start, aside->stream)
                        : lw_snapshot_take(&aside->start, aside->stream);
}

static lw_status read_prompt(lw_aside *aside, const char *message, const char *opening)
{
    const lw_chat_part parts[] = {{.text = aside->system, .length = strlen(aside->system)},
                                  {.text = message, .length = strlen(message)},
                                  {.text = opening, .length = strlen(opening)}};
    const lw_chat_message messages[] = {{"system", &parts[0], .part_count = 1},
                                        {"user", &parts[1], .part_count = 1},
                                        {"assistant", &parts[2], .part_count = 1}};
    lw_prompt prompt = {0};
    lw_status status = lw_prompt_compose_chat(&prompt, &aside->setup, messages, LW_COUNT(messages));
    status = status == LW_OK ? go_back(aside, &prompt) : status;
    lw_prompt_free(&aside->latest);
    aside->latest = prompt;
    return status == LW_OK ? feed(aside, &prompt, prompt.count) : status;
}

typedef struct reply {
    const lw_headway *headway;
    char *text;
    lw_status status;
} reply;

static bool on_reply(void *user, lw_token token, const char *text, size_t length)
{
    (void)token;
    reply *r = user;
    r->status = r->status == LW_OK ? lw_append(&r->text, "%.*s", (int)length, text) : r->status;
    r->status = r->status == LW_OK ? lw_headway_report(r->headway) : r->status;
    return r->status == LW_OK;
}

lw_status lw_aside_write(char **out, lw_aside *aside, const char *message, const char *opening,
                         size_t most_tokens, const char *stop)
{
    *out = NULL;
    LW_TRY(read_prompt(aside, message, opening));
    reply r = {.headway = aside->headway};
    LW_TRY(lw_append(&r.text, "%s", ""));
    const lw_sampling greedy = LW_SAMPLING_INIT;
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = most_tokens;
    options.sampling = &greedy;
    options.stop = &stop;
    options.stop_count = stop != NULL;
    options.on_reply = on_reply;
    options.user = &r;
    lw_status status = lw_stream_generate(&(lw_finish){LW_FINISH_END}, aside->stream, &options);
    if (status != LW_OK || r.status != LW_OK) {
        free(r.text);
        return status != LW_OK ? status : r.status;
    }
    lw_put_on_one_line(r.text, strlen(r.text));
    *out = r.text;
    return LW_OK;
}

/* The greatest logit with which one of the words starts. */
static lw_status weigh_words(float *out, const lw_aside *aside, const char *const words[2])
{
    *out = -INFINITY;
    for (size_t i = 0; i < 2; i++) {
        lw_token_list list = {0};
        lw_status status = lw_encode_sequel(aside->setup.format.tokenizer, words[i], strlen(words[i]),
                                            lw_token_list_add, &list);
        if (list.count > 0 && (size_t)list.items[0] < aside->setup.model->config.vocab) {
            *out = fmaxf(*out, lw_stream_logits(aside->stream)[list.items[0]]);
        }
        free(list.items);
        LW_TRY(status);
    }
    return LW_OK;
}

lw_status lw_aside_judge(float *out, lw_aside *aside, const char *message)
{
    float yes = 0;
    float no = 0;
    LW_TRY(read_prompt(aside, message, "Answer:"));
    LW_TRY(weigh_words(&yes, aside, (const char *[]){" Yes", " yes"}));
    LW_TRY(weigh_words(&no, aside, (const char *[]){" No", " no"}));
    *out = yes > no || yes < no ? yes - no : 0;
    return LW_OK;
}

lw_status lw_aside_count_tokens(size_t *out, const lw_aside *aside, const char *text)
{
    lw_token_list list = {0};
    lw_status status =
        lw_encode_sequel(aside->setup.format.tokenizer, text, strlen(text), lw_token_list_add, &list);
    *out = list.count;
    free(list.items);
    return status;
}
