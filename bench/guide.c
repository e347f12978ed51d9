/* The perplexity of each quarter of the first TOKENS tokens of each TEXT, without the guide and with it.
 *
 *     longwave-guide MODEL TOKENS TEXT... */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "book.h"
#include "small_state.h"
#include "stream/stream.h"

enum {
    QUARTERS = 4
};

typedef struct trial {
    lw_model *model;
    size_t wanted;
    lw_token_list text;
    float *logits;
} trial;

static lw_status read_text(trial *t, const char *path)
{
    lw_token bos = lw_tokenizer_bos(t->model->tokenizer);
    t->text.count = 0;
    LW_TRY(bos >= 0 ? lw_token_list_add(&t->text, &bos, 1) : LW_OK);
    return book_read(&t->text, t->model->tokenizer, path, t->wanted + 1); /* the last one needs an answer */
}

static lw_status score(double perplexities[QUARTERS], const trial *t, bool guide)
{
    lw_stream_options options = bench_small_state();
    options.guide = guide;
    lw_stream *stream = NULL;
    lw_status status = lw_stream_create(&stream, t->model, &options);
    size_t vocab = t->model->config.vocab;
    double losses[QUARTERS] = {0};
    for (size_t at = 0; at < t->wanted && status == LW_OK; at += LW_BLOCK) {
        const lw_token *tokens = t->text.items + at;
        status = lw_stream_feed_batch(&(lw_feed){stream, tokens, LW_BLOCK, t->logits}, 1, NULL, NULL);
        losses[at * QUARTERS / t->wanted] += book_surprise(t->logits, vocab, tokens + 1, LW_BLOCK);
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
    t->logits = lw_alloc(LW_BLOCK * t->model->config.vocab, sizeof(float));
    if (!t->logits) {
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
    free(t.text.items);
    lw_model_free(t.model);
    return status != LW_OK;
}
