/* Speed far into a text, and speed with a tape, over that of a plain stream near its start. The streams take
 * turns: on a shared machine, figures that are taken minutes apart differ by more than either could explain.
 *
 *     longwave-paired MODEL NEAR FAR */
#include <stdio.h>
#include <stdlib.h>

#include <longwave/longwave.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "base/select.h"
#include "small_state.h"

enum {
    NEAR,
    FAR,
    TAPED,
    STREAMS
};

enum {
    ROUNDS = 21,
    TOKENS = 128 /* of a test, which thus has one fold */
};

/* Feeds seeded random tokens, `at_once` in a call. */
static lw_status feed(lw_stream *stream, const lw_model *model, size_t count, size_t at_once)
{
    static uint64_t random;
    for (size_t done = 0; done < count; done += at_once) {
        lw_token tokens[TOKENS];
        for (size_t i = 0; i < at_once; i++) {
            tokens[i] = (lw_token)(lw_random_next(&random) % lw_tokenizer_size(lw_model_tokenizer(model)));
        }
        LW_TRY(lw_stream_feed(stream, tokens, at_once, NULL, NULL));
    }
    return LW_OK;
}

static lw_status compare(lw_stream *const streams[STREAMS], size_t other, const lw_model *model,
                         size_t at_once)
{
    double ratios[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        double seconds[2];
        for (size_t i = 0; i < 2; i++) {
            double start = lw_seconds();
            LW_TRY(feed(streams[i ? other : NEAR], model, TOKENS, at_once));
            seconds[i] = lw_seconds() - start;
        }
        ratios[round] = seconds[0] / seconds[1];
    }
    lw_sort_doubles(ratios, ROUNDS);
    printf("%s, %s: %.3f (from %.2f to %.2f in %d rounds)\n", other == FAR ? "far" : "tape",
           at_once > 1 ? "prompt" : "generation", ratios[ROUNDS / 2], ratios[0], ratios[ROUNDS - 1], ROUNDS);
    return LW_OK;
}

static lw_status run(lw_model **model, lw_stream *streams[STREAMS], char *const arguments[3])
{
    LW_TRY(lw_model_load(model, arguments[0], NULL));
    for (size_t i = 0; i < STREAMS; i++) {
        lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
        lw_stream_options options = bench_small_state();
        options.recall = i == TAPED ? &recall : NULL;
        LW_TRY(lw_stream_create(&streams[i], *model, &options));
        LW_TRY(feed(streams[i], *model, strtoull(arguments[i == FAR ? 2 : 1], NULL, 10), TOKENS));
    }
    for (size_t other = FAR; other < STREAMS; other++) {
        LW_TRY(compare(streams, other, *model, 1));
        LW_TRY(compare(streams, other, *model, TOKENS));
    }
    return LW_OK;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        (void)fputs("usage: longwave-paired MODEL NEAR FAR\n", stderr);
        return 2;
    }
    lw_model *model = NULL;
    lw_stream *streams[STREAMS] = {NULL};
    lw_status status = run(&model, streams, argv + 1);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-paired: %s\n", lw_last_error());
    }
    for (size_t i = 0; i < STREAMS; i++) {
        lw_stream_free(streams[i]);
    }
    lw_model_free(model);
    return status != LW_OK;
}
