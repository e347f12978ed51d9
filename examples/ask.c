/* Reads standard input, of any length, and answers a question about it.
 *
 *     build/examples/ask "$(build/longwave pull)" "Who is the heroine?" < novel.txt */
#include <stdio.h>
#include <string.h>

#include <longwave/longwave.h>

static lw_status feed(void *stream, const lw_token *tokens, size_t count)
{
    return lw_stream_feed(stream, tokens, count, NULL, NULL);
}

/* The text goes in where the template puts the user's message, before the question. */
static lw_status write_span(void *encoder, const lw_span *span)
{
    lw_status status = LW_OK;
    char text[4096];
    for (size_t length = 1; span->kind == LW_SPAN_TEXT && length > 0 && status == LW_OK;) {
        length = fread(text, 1, sizeof text, stdin);
        status = lw_encoder_write(encoder, text, length, LW_SPAN_TEXT);
    }
    return status == LW_OK ? lw_encoder_write(encoder, span->text, span->length, span->kind) : status;
}

static bool print(void *user, lw_token token, const char *text, size_t length)
{
    (void)user, (void)token;
    return fwrite(text, 1, length, stdout) == length && fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: ask MODEL QUESTION < TEXT\n", stderr);
        return 2;
    }
    lw_message question = {"user", argv[2], strlen(argv[2])};
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.on_reply = print;

    lw_model *model = NULL;
    lw_stream *stream = NULL;
    lw_encoder *encoder = NULL;
    lw_finish finish = LW_FINISH_END;
    bool answered =
        lw_model_load(&model, argv[1], NULL) == LW_OK && lw_stream_create(&stream, model, NULL) == LW_OK &&
        lw_encoder_create(&encoder, lw_model_tokenizer(model), feed, stream) == LW_OK &&
        lw_chat_render(lw_model_tokenizer(model), &question, 1, NULL, write_span, encoder) == LW_OK &&
        lw_encoder_finish(encoder) == LW_OK && lw_stream_generate(&finish, stream, &options) == LW_OK;
    if (answered) {
        (void)putchar('\n');
    } else {
        (void)fprintf(stderr, "%s\n", lw_last_error());
    }
    lw_encoder_free(encoder);
    lw_stream_free(stream);
    lw_model_free(model);
    return answered ? 0 : 1;
}
