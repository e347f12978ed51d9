/* How long a state takes to save, and to resume once the model is loaded. It reads the first TOKENS tokens of
 * TEXT with the default settings and recall, and saves them to STATE. It then loads that, with the file in
 * the page cache and without, and checks that the next tokens are those of the unbroken stream.
 *
 *     longwave-resume MODEL TEXT TOKENS STATE */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include <longwave/longwave.h>

#include "base/error.h"
#include "base/file.h"
#include "base/machine.h"
#include "base/numbers.h"
#include "book.h"

enum {
    ROUNDS = 6,
    REPLY_TOKENS = 140 /* so that it has a fold */
};

typedef struct trial {
    lw_model *model;
    lw_stream *unbroken;
    lw_stream *resumed;
    lw_token reply[REPLY_TOKENS];
} trial;

static lw_status read_text(const trial *t, const char *path, size_t count)
{
    lw_token_list text = {0};
    lw_status status = book_read(&text, lw_model_tokenizer(t->model), path, count);
    status = status == LW_OK ? lw_stream_feed(t->unbroken, text.items, count, NULL, NULL) : status;
    free(text.items);
    return status;
}

static lw_status say(lw_token *tokens, size_t count, lw_stream *stream)
{
    const lw_sampling sampling = {sizeof sampling, 1, .top_p = 1, .frequency_penalty = 1};
    for (lw_token *token = tokens; token < tokens + count; token++) {
        LW_TRY(lw_stream_sample(token, stream, &sampling));
        LW_TRY(lw_stream_feed(stream, token, 1, NULL, NULL));
    }
    return LW_OK;
}

static lw_status time_resume(trial *t, const char *path, bool cached)
{
    lw_file *file = NULL;
    LW_TRY(lw_file_open(&file, path));
    uint64_t bytes = file->size;
    (void)posix_fadvise(file->descriptor, 0, 0, cached ? POSIX_FADV_NORMAL : POSIX_FADV_DONTNEED);
    lw_file_close(file);
    lw_stream_free(t->resumed);

    double start = lw_seconds();
    LW_TRY(lw_stream_load(&t->resumed, t->model, path, NULL));
    LW_TRY(say(t->reply, 1, t->resumed));
    printf("load of %.1f MB and the first token, %s: %.3f s\n", (double)bytes / 1e6,
           cached ? "cached" : "from the disk", lw_seconds() - start);
    return LW_OK;
}

static lw_status run(trial *t, char *const arguments[4])
{
    lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
    lw_stream_options options = LW_STREAM_OPTIONS_INIT;
    options.recall = &recall;
    LW_TRY(lw_model_load(&t->model, arguments[0], NULL));
    LW_TRY(lw_stream_create(&t->unbroken, t->model, &options));
    double start = lw_seconds();
    LW_TRY(read_text(t, arguments[1], strtoull(arguments[2], NULL, 10)));
    printf("reading: %.1f s\n", lw_seconds() - start);

    start = lw_seconds();
    LW_TRY(lw_stream_save(t->unbroken, arguments[3], NULL));
    printf("save: %.3f s\n", lw_seconds() - start);
    for (size_t round = 0; round < ROUNDS; round++) {
        LW_TRY(time_resume(t, arguments[3], round % 2 == 0));
    }

    lw_token expected[REPLY_TOKENS];
    LW_TRY(say(expected, REPLY_TOKENS, t->unbroken));
    LW_TRY(say(t->reply + 1, REPLY_TOKENS - 1, t->resumed));
    if (memcmp(expected, t->reply, sizeof expected) != 0) {
        return LW_FAIL(LW_ERROR_NUMERIC, "the resumed stream went another way");
    }
    printf("the next %d tokens are those of the unbroken stream\n", REPLY_TOKENS);
    return LW_OK;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        (void)fputs("usage: longwave-resume MODEL TEXT TOKENS STATE\n", stderr);
        return 2;
    }
    trial t = {0};
    lw_status status = run(&t, argv + 1);
    if (status != LW_OK) {
        (void)fprintf(stderr, "longwave-resume: %s\n", lw_last_error());
    }
    lw_stream_free(t.resumed);
    lw_stream_free(t.unbroken);
    lw_model_free(t.model);
    return status != LW_OK;
}
