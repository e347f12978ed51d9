/* What the coarse output head gains, and whether it changes a reply. After each of ROUNDS pieces of TEXT, one
 * reply is generated with it, and one from the same snapshot with all the logits. They take turns to go
 * first. A TOP_K of 1 is greedy; with any other the temperature is 1.
 *
 *     longwave-head MODEL TEXT ROUNDS TOP_K */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/machine.h"
#include "stream/generator.h"
#include "tokenizer/tokens.h"

enum {
    PROMPT_BYTES = 400,
    REPLY_TOKENS = 100
};

typedef struct reply {
    lw_stream *stream;
    lw_token tokens[REPLY_TOKENS];
    size_t count;
    size_t in_all;
    double seconds;
} reply;

typedef struct trial {
    lw_model *model;
    lw_stream *stream;
    lw_snapshot *start;
    char *text;
    lw_sampling sampling;
    reply replies[2]; /* coarse, and exact */
    size_t compared;
    size_t differing;
} trial;

static lw_status feed_prompt(void *stream, const lw_token *tokens, size_t count)
{
    return lw_stream_feed(stream, tokens, count, NULL, NULL);
}

static lw_status read_prompt(trial *t, const char *text)
{
    lw_stream_reset(t->stream);
    LW_TRY(lw_encode_whole(lw_model_tokenizer(t->model), text, PROMPT_BYTES, LW_SPAN_TEXT, feed_prompt,
                           t->stream));
    return lw_snapshot_retake(t->start, t->stream);
}

static lw_status feed_reply(void *user, lw_token token)
{
    reply *r = user;
    r->tokens[r->count++] = token;
    return lw_stream_feed(r->stream, &token, 1, NULL, NULL);
}

static lw_status generate(trial *t, bool exact)
{
    reply *r = &t->replies[exact];
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = REPLY_TOKENS;
    options.sampling = &t->sampling;
    LW_TRY(lw_snapshot_restore(t->stream, t->start));
    r->stream = t->stream;
    r->count = 0;
    lw_finish finish = LW_FINISH_END;
    double start = lw_seconds();
    LW_TRY(lw_stream_generate_with(&finish, t->stream, &options,
                                   &(lw_generator_hooks){feed_reply, r, .shows_logits = exact}));
    r->seconds += lw_seconds() - start;
    r->in_all += r->count;
    return LW_OK;
}

/* After a first difference the two have other inputs. The first token of a reply is never coarse. */
static void compare(trial *t)
{
    const reply *coarse = &t->replies[0];
    const reply *exact = &t->replies[1];
    bool same = true;
    for (size_t i = 1; same && i < lw_max(coarse->count, exact->count); i++) {
        same = i < lw_min(coarse->count, exact->count) && coarse->tokens[i] == exact->tokens[i];
        t->compared++;
    }
    t->differing += !same;
}

static lw_status run(trial *t, char *const arguments[4])
{
    size_t rounds = strtoul(arguments[2], NULL, 10);
    t->sampling = (lw_sampling)LW_SAMPLING_INIT;
    t->sampling.top_k = (uint32_t)strtoul(arguments[3], NULL, 10);
    t->sampling.temperature = t->sampling.top_k == 1 ? 0 : 1;
    size_t length = 0;
    LW_TRY(lw_file_read_all(&t->text, &length, arguments[1], SIZE_MAX - 1));
    if (rounds == 0 || length / rounds < PROMPT_BYTES) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s is too short for %zu rounds", arguments[1], rounds);
    }
    LW_TRY(lw_model_load(&t->model, arguments[0], NULL));
    if (!t->model->weights.coarse_head.matrix.data) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s gets no coarse head", arguments[0]);
    }
    LW_TRY(lw_stream_create(&t->stream, t->model, NULL));
    LW_TRY(lw_snapshot_take(&t->start, t->stream));
    for (size_t round = 0; round < rounds; round++) {
        LW_TRY(read_prompt(t, t->text + round * (length / rounds)));
        LW_TRY(generate(t, round % 2 == 0));
        LW_TRY(generate(t, round % 2 != 0));
        compare(t);
    }
    double coarse = (double)t->replies[0].in_all / t->replies[0].seconds;
    double exact = (double)t->replies[1].in_all / t->replies[1].seconds;
    printf("%.1f tokens/s with the coarse head and %.1f without: %+.1f%%\n", coarse, exact,
           100 * (coarse / exact - 1));
    printf("%zu of %zu steps chose another token\n", t->differing, t->compared);
    return LW_OK;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        (void)fputs("usage: longwave-head MODEL TEXT ROUNDS TOP_K\n", stderr);
        return 2;
    }
    trial t = {0};
    lw_status status = run(&t, argv + 1);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-head: %s\n", lw_last_error());
    }
    lw_snapshot_free(t.start);
    lw_stream_free(t.stream);
    lw_model_free(t.model);
    free(t.text);
    return status != LW_OK;
}
