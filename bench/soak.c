/* One stream, with every default and recall, reads the first LAP tokens of TEXT over and over. After each lap
 * it answers a question, and is taken back to before that. A row for each lap has:
 *
 * - the resident size, counted page by page;
 * - the perplexity of the lap's last tokens, which are the same each time;
 * - its speed over that of a young stream, which takes turns with it, so that the machine's drift cancels.
 *
 * At the end it is saved to STATE and loaded, which fails if any of its values is not finite or out of range.
 *
 *     longwave-soak MODEL TEXT LAP LAPS STATE */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <longwave/longwave.h>

#include "base/error.h"
#include "base/machine.h"
#include "base/select.h"
#include "book.h"
#include "small_state.h"
#include "stream/stream.h"

enum {
    SCORED = 4096,
    YOUNG = 9216, /* tokens: enough to fill any default state */
    TURNS = 21,   /* of the two streams, in each lap */
    GENERATED = LW_BLOCK,
    SHORTEST_LAP = SCORED + TURNS * LW_BLOCK + GENERATED
};

typedef struct subject {
    lw_stream *stream;
    lw_snapshot *snapshot;
} subject;

typedef struct soak {
    lw_model *model;
    subject old;
    subject young;
    lw_token_list text;
    size_t lap;
    float *logits;
} soak;

/* The kernel's running count, which lw_resident_bytes() reads, may lag by more than is looked for here. */
static lw_status count_resident(uint64_t *kibibytes)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    char line[256];
    *kibibytes = 0;
    while (file && *kibibytes == 0 && fgets(line, sizeof line, file)) {
        *kibibytes = strncmp(line, "Rss:", 4) == 0 ? strtoull(line + 4, NULL, 10) : 0;
    }
    if (file) {
        (void)fclose(file);
    }
    return *kibibytes > 0 ? LW_OK : LW_FAIL(LW_ERROR_IO, "cannot read /proc/self/smaps_rollup");
}

/* Feeds both streams `rounds` times `count` tokens. The result is the old one's median speed over the
 * young's. */
static lw_status take_turns(double *ratio, const soak *s, const lw_token *tokens, size_t rounds, size_t count)
{
    double ratios[GENERATED];
    for (size_t round = 0; round < rounds; round++, tokens += count) {
        lw_stream *streams[2] = {s->young.stream, s->old.stream};
        double seconds[2];
        for (size_t turn = round; turn < round + 2; turn++) { /* each goes first as often */
            double start = lw_seconds();
            LW_TRY(lw_stream_feed(streams[turn % 2], tokens, count, NULL, NULL));
            seconds[turn % 2] = lw_seconds() - start;
        }
        ratios[round] = seconds[0] / seconds[1];
    }
    lw_sort_doubles(ratios, rounds);
    *ratio = ratios[rounds / 2];
    return LW_OK;
}

static lw_status score(double *perplexity, const soak *s)
{
    double surprise = 0;
    for (size_t at = s->lap - SCORED; at < s->lap; at += LW_BLOCK) {
        const lw_token *tokens = s->text.items + at;
        LW_TRY(lw_stream_feed_batch(&(lw_feed){s->old.stream, tokens, LW_BLOCK, s->logits}, 1, NULL, NULL));
        surprise += book_surprise(s->logits, s->model->config.vocab, tokens + 1, LW_BLOCK);
    }
    *perplexity = exp(surprise / SCORED);
    return LW_OK;
}

static lw_status answer(const subject *old)
{
    static const char question[] = "Who wrote the letter, and what did it say?";
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = 32;
    lw_finish finish = LW_FINISH_END;
    LW_TRY(lw_snapshot_retake(old->snapshot, old->stream));
    LW_TRY(lw_stream_recall(old->stream, question, strlen(question), NULL, NULL));
    LW_TRY(lw_stream_generate(&finish, old->stream, &options));
    return lw_snapshot_restore(old->stream, old->snapshot);
}

static lw_status run_lap(const soak *s, bool is_first)
{
    const lw_token *tokens = s->text.items;
    size_t timed = SHORTEST_LAP - SCORED;
    size_t plain = s->lap - SHORTEST_LAP;
    double start = lw_seconds();
    LW_TRY(lw_stream_feed(s->old.stream, tokens, plain, NULL, NULL));
    double speed = (double)plain / (lw_seconds() - start);

    double prompt = 0;
    double generation = 0;
    double perplexity = 0;
    LW_TRY(lw_snapshot_restore(s->young.stream, s->young.snapshot));
    LW_TRY(take_turns(&prompt, s, tokens + plain, TURNS, LW_BLOCK));
    LW_TRY(take_turns(&generation, s, tokens + plain + timed - GENERATED, GENERATED, 1));
    LW_TRY(score(&perplexity, s));
    LW_TRY(answer(&s->old));

    if (is_first) {
        printf("| tokens | resident, KiB | perplexity | tokens/s | prompts | generation |\n");
        printf("| --- | --- | --- | --- | --- | --- |\n");
    }
    uint64_t resident = 0;
    LW_TRY(count_resident(&resident));
    printf("| %" PRIu64 " | %" PRIu64 " | %.3f | %.0f | %.3f | %.3f |\n", s->old.stream->tokens, resident,
           perplexity, speed, prompt, generation);
    return fflush(stdout) == 0 ? LW_OK : LW_FAIL(LW_ERROR_IO, "cannot write the table");
}

static lw_status start(subject *out, const soak *s, size_t tokens)
{
    lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
    lw_stream_options options = bench_small_state();
    options.recall = &recall;
    LW_TRY(lw_stream_create(&out->stream, s->model, &options));
    LW_TRY(lw_stream_feed(out->stream, s->text.items, tokens, NULL, NULL));
    return lw_snapshot_take(&out->snapshot, out->stream);
}

static lw_status run(soak *s, char *const arguments[5])
{
    s->lap = strtoull(arguments[2], NULL, 10);
    if (s->lap < SHORTEST_LAP + YOUNG) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "LAP must be at least %d", SHORTEST_LAP + YOUNG);
    }
    LW_TRY(lw_model_load(&s->model, arguments[0], NULL));
    LW_TRY(book_read(&s->text, s->model->tokenizer, arguments[1], s->lap + 1));
    s->logits = lw_alloc(LW_BLOCK * s->model->config.vocab, sizeof(float));
    LW_TRY(s->logits ? LW_OK : LW_ERROR_MEMORY);
    LW_TRY(start(&s->young, s, YOUNG));
    LW_TRY(start(&s->old, s, 0));
    for (size_t lap = 0, laps = strtoull(arguments[3], NULL, 10); lap < laps; lap++) {
        LW_TRY(run_lap(s, lap == 0));
    }
    LW_TRY(lw_stream_save(s->old.stream, arguments[4], NULL));
    lw_stream *loaded = NULL;
    LW_TRY(lw_stream_load(&loaded, s->model, arguments[4], NULL));
    lw_stream_free(loaded);
    printf("\nThe state is finite.\n");
    return LW_OK;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        (void)fputs("usage: longwave-soak MODEL TEXT LAP LAPS STATE\n", stderr);
        return 2;
    }
    soak s = {0};
    lw_status status = run(&s, argv + 1);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-soak: %s\n", lw_last_error());
    }
    lw_snapshot_free(s.old.snapshot);
    lw_snapshot_free(s.young.snapshot);
    lw_stream_free(s.old.stream);
    lw_stream_free(s.young.stream);
    free(s.logits);
    free(s.text.items);
    lw_model_free(s.model);
    return status != LW_OK;
}
