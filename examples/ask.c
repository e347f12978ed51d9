/* Reads standard input, of any length, and answers a question about it.
 *
 *     build/examples/ask "$(build/longwave pull)" "Who is the heroine?" < novel.txt */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <longwave/longwave.h>

static lw_status feed(void *stream, const lw_token *tokens, size_t count)
{
    return lw_stream_feed(stream, tokens, count, NULL, NULL);
}

typedef struct reader {
    lw_stream *stream;
    lw_encoder *encoder;
} reader;

static lw_status read_input(const reader *r)
{
    lw_status status = lw_stream_mark(r->stream, "standard input", 1);
    char text[4096];
    for (size_t length = 1; length > 0 && status == LW_OK;) {
        length = fread(text, 1, sizeof text, stdin);
        status = lw_encoder_write(r->encoder, text, length, LW_SPAN_TEXT);
    }
    return status;
}

/* The text goes in where the template puts the user's message, before the question. The encoder holds tokens
 * back, so it is flushed before each call that must come at a certain place. */
static lw_status write_span(void *user, const lw_span *span)
{
    const reader *r = user;
    lw_status status = LW_OK;
    if (span->kind == LW_SPAN_TEXT) {
        status = lw_encoder_flush(r->encoder);
        status = status == LW_OK ? read_input(r) : status;
        status = status == LW_OK ? lw_encoder_flush(r->encoder) : status;
        status = status == LW_OK ? lw_stream_recall(r->stream, span->text, span->length, NULL, NULL) : status;
    }
    return status == LW_OK ? lw_encoder_write(r->encoder, span->text, span->length, span->kind) : status;
}

static void list_passages(const lw_stream *stream)
{
    lw_recall_info info = LW_RECALL_INFO_INIT;
    if (lw_stream_get_recall_info(&info, stream) == LW_OK && info.state == LW_RECALL_FAILED) {
        (void)fprintf(stderr, "recall is off: %s\n", info.message);
    }
    lw_passage passage = LW_PASSAGE_INIT;
    for (size_t i = 0; i < info.passages && lw_stream_get_passage(&passage, stream, i) == LW_OK; i++) {
        (void)fprintf(stderr, "recalled %s, lines %" PRIu64 " to %" PRIu64 "\n", passage.source,
                      passage.first_line, passage.last_line);
    }
}

static bool print(void *user, lw_token token, const char *text, size_t length)
{
    (void)user, (void)token;
    return fwrite(text, 1, length, stdout) == length && fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3 || !argv[2][0]) {
        (void)fputs("usage: ask MODEL QUESTION < TEXT\n", stderr);
        return 2;
    }
    lw_message question = {"user", argv[2], strlen(argv[2])};
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.on_reply = print;
    options.starts_text = true;
    lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
    lw_stream_options stream_options = LW_STREAM_OPTIONS_INIT;
    stream_options.recall = &recall;

    lw_model *model = NULL;
    reader r = {NULL, NULL};
    lw_finish finish = LW_FINISH_END;
    bool answered = lw_model_load(&model, argv[1], NULL) == LW_OK &&
                    lw_stream_create(&r.stream, model, &stream_options) == LW_OK &&
                    lw_encoder_create(&r.encoder, lw_model_tokenizer(model), feed, r.stream) == LW_OK &&
                    lw_chat_render(lw_model_tokenizer(model), &question, 1, NULL, write_span, &r) == LW_OK &&
                    lw_encoder_finish(r.encoder) == LW_OK &&
                    lw_stream_generate(&finish, r.stream, &options) == LW_OK;
    if (answered) {
        (void)putchar('\n');
        list_passages(r.stream);
    } else {
        (void)fprintf(stderr, "%s\n", lw_last_error());
    }
    lw_encoder_free(r.encoder);
    lw_stream_free(r.stream);
    lw_model_free(model);
    return answered ? 0 : 1;
}
