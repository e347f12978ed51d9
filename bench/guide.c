/* The perplexity of each quarter of the first TOKENS tokens of each TEXT, without the guide and with it.
 *
 *     longwave-guide MODEL TOKENS TEXT... */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "stream/stream.h"
#include "text/tokens.h"

enum {
    QUARTERS = 4
};

typedef struct trial {
    lw_model *model;
    size_t wanted;
    lw_token *tokens; /* one more than is wanted, as the last one's answer */
    size_t count;
    float *logits;
} trial;

static lw_status take(void *user, const lw_token *tokens, size_t count)
{
    trial *t = user;
    count = lw_min(count, t->wanted + 1 - t->count);
    memcpy(t->tokens + t->count, tokens, count * sizeof *tokens);
    t->count += count;
    return LW_OK;
}

static lw_status read_text(trial *t, const char *path)
{
    char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_file_read_all(&text, &length, path, SIZE_MAX - 1));
    t->tokens[0] = lw_tokenizer_bos(t->model->tokenizer);
    t->count = t->tokens[0] >= 0;
    lw_status status = lw_encode_whole(t->model->tokenizer, text, length, LW_SPAN_TEXT, take, t);
    free(text);
    LW_TRY(status);
    return t->count > t->wanted ? LW_OK : LW_FAIL(LW_ERROR_ARGUMENT, "%s has too few tokens", path);
}

static double surprise(const float *logits, size_t vocab, lw_token answer)
{
    float top = logits[0];
    for (size_t i = 1; i < vocab; i++) {
        top = logits[i] > top ? logits[i] : top;
    }
    double sum = 0;
    for (size_t i = 0; i < vocab; i++) {
        sum += expf(logits[i] - top);
    }
    return top + log(sum) - logits[answer];
}

static lw_status score(double perplexities[QUARTERS], const trial *t, bool guide)
{
    lw_stream_options options = LW_STREAM_OPTIONS_INIT;
    options.guide = guide;
    lw_stream *stream = NULL;
    lw_status status = lw_stream_create(&stream, t->model, &options);
    size_t vocab = t->model->config.vocab;
    double losses[QUARTERS] = {0};
    for (size_t at = 0; at < t->wanted && status == LW_OK; at += LW_BLOCK) {
        status = lw_stream_feed_batch(&(lw_feed){stream, t->tokens + at, LW_BLOCK, t->logits}, 1, NULL, NULL);
        for (size_t i = 0; i < LW_BLOCK && status == LW_OK; i++) {
            losses[at * QUARTERS / t->wanted] +=
                surprise(t->logits + i * vocab, vocab, t->tokens[at + i + 1]);
        }
    }
    for (size_t i = 0; i < QUARTERS; i++) {
        perplexities[i] = exp(losses[i] * QUARTERS / (double)t->wanted);
    }
    lw_stream_free(stream);
    return status;
}

static lw_status run(trial *t, int count, char **arguments)
{
    t->wanted = strtoul(arguments[1], NULL, 10);
    if (t->wanted == 0 || t->wanted % ((size_t)QUARTERS * LW_BLOCK) != 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "TOKENS must be a multiple of %d", QUARTERS * LW_BLOCK);
    }
    LW_TRY(lw_model_load(&t->model, arguments[0], NULL));
    t->tokens = lw_alloc(t->wanted + 1, sizeof(lw_token));
    t->logits = lw_alloc(LW_BLOCK * t->model->config.vocab, sizeof(float));
    if (!t->tokens || !t->logits) {
        return LW_ERROR_MEMORY;
    }
    for (int i = 2; i < count; i++) {
        double off[QUARTERS];
        double on[QUARTERS];
        LW_TRY(read_text(t, arguments[i]));
        LW_TRY(score(off, t, false));
        LW_TRY(score(on, t, true));
        printf("| %s |", arguments[i]);
        for (size_t q = 0; q < QUARTERS; q++) {
            printf(" %.2f, %+.1f%% |", off[q], 100 * (on[q] / off[q] - 1));
        }
        printf("\n");
        (void)fflush(stdout);
    }
    return LW_OK;
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        (void)fputs("usage: longwave-guide MODEL TOKENS TEXT...\n", stderr);
        return 2;
    }
    trial t = {0};
    lw_status status = run(&t, argc - 1, argv + 1);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-guide: %s\n", lw_last_error());
    }
    free(t.logits);
    free(t.tokens);
    lw_model_free(t.model);
    return status != LW_OK;
}
