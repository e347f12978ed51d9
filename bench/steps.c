/* The time of a step of several tokens, each with its logits, over that of a step of one. The sizes take
 * turns.
 *
 *     longwave-steps MODEL [DEPTH] */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/select.h"
#include "stream/stream.h"

enum {
    ROUNDS = 11,
    MOST = 1 + LW_MOST_DRAFT
};

static const size_t sizes[] = {1, 2, 3, 4, 6, 8, MOST};

static lw_status feed(double *seconds, lw_feed what, size_t count)
{
    static uint64_t random;
    lw_token tokens[LW_BLOCK];
    for (size_t i = 0; i < count; i++) {
        tokens[i] = (lw_token)(lw_random_next(&random) % what.stream->model->candidates);
    }
    what.tokens = tokens;
    what.count = count;
    double start = lw_seconds();
    lw_status status = lw_stream_feed_batch(&what, 1, NULL, NULL);
    *seconds = lw_seconds() - start;
    return status;
}

static lw_status measure(lw_feed what, size_t depth)
{
    double seconds[LW_COUNT(sizes)][ROUNDS];
    for (size_t done = 0; done < depth; done += LW_BLOCK) {
        LW_TRY(feed(seconds[0], (lw_feed){.stream = what.stream}, LW_BLOCK));
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < LW_COUNT(sizes); i++) {
            LW_TRY(feed(&seconds[i][round], what, sizes[i]));
        }
    }
    for (size_t i = 0; i < LW_COUNT(sizes); i++) {
        lw_sort_doubles(seconds[i], ROUNDS);
        printf("%zu: %.1f ms (%.2f)%s", sizes[i], seconds[i][ROUNDS / 2] * 1e3,
               seconds[i][ROUNDS / 2] / seconds[0][ROUNDS / 2], sizes[i] < MOST ? "  " : "\n");
    }
    return LW_OK;
}

static lw_status run(lw_model **model, lw_feed *what, const char *path, size_t depth)
{
    LW_TRY(lw_model_load(model, path, NULL));
    LW_TRY(lw_stream_create(&what->stream, *model, NULL));
    what->logits = lw_alloc(MOST * (*model)->config.vocab, sizeof(float));
    return what->logits ? measure(*what, depth) : LW_ERROR_MEMORY;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        (void)fputs("usage: longwave-steps MODEL [DEPTH]\n", stderr);
        return 2;
    }
    lw_model *model = NULL;
    lw_feed what = {0};
    lw_status status = run(&model, &what, argv[1], argc > 2 ? strtoull(argv[2], NULL, 10) : 0);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-steps: %s\n", lw_last_error());
    }
    free(what.logits);
    lw_stream_free(what.stream);
    lw_model_free(model);
    return status != LW_OK;
}
