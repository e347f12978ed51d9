/* Speed far into a text over speed near its start, with the two streams taking turns. On a shared machine,
 * figures that are taken minutes apart differ by more than the depth could explain.
 *
 *     longwave-paired MODEL NEAR FAR */
#include <stdio.h>
#include <stdlib.h>

#include <longwave/longwave.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/numbers.h"

enum {
    ROUNDS = 11,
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

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static lw_status compare(lw_stream *const streams[2], const lw_model *model, const char *test, size_t at_once)
{
    double ratios[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        double seconds[2];
        for (size_t i = 0; i < 2; i++) {
            double start = lw_seconds();
            LW_TRY(feed(streams[i], model, TOKENS, at_once));
            seconds[i] = lw_seconds() - start;
        }
        ratios[round] = seconds[0] / seconds[1];
    }
    qsort(ratios, ROUNDS, sizeof ratios[0], by_value);
    printf("%s: %.2f (from %.2f to %.2f in %d rounds)\n", test, ratios[ROUNDS / 2], ratios[0],
           ratios[ROUNDS - 1], ROUNDS);
    return LW_OK;
}

static lw_status run(lw_model **model, lw_stream *streams[2], char *const arguments[3])
{
    LW_TRY(lw_model_load(model, arguments[0], NULL));
    for (size_t i = 0; i < 2; i++) {
        LW_TRY(lw_stream_create(&streams[i], *model, NULL));
        LW_TRY(feed(streams[i], *model, strtoull(arguments[1 + i], NULL, 10), TOKENS));
    }
    LW_TRY(compare(streams, *model, "generation", 1));
    return compare(streams, *model, "prompt", TOKENS);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        (void)fputs("usage: longwave-paired MODEL NEAR FAR\n", stderr);
        return 2;
    }
    lw_model *model = NULL;
    lw_stream *streams[2] = {NULL, NULL};
    lw_status status = run(&model, streams, argv + 1);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-paired: %s\n", lw_last_error());
    }
    lw_stream_free(streams[0]);
    lw_stream_free(streams[1]);
    lw_model_free(model);
    return status != LW_OK;
}
