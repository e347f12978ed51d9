/* Reads a file of any length, answers a question about it, and saves a state for `longwave chat --state`.
 *
 *     build/examples/ask "$(build/longwave pull)" novel.txt "Who is the heroine?" novel.state */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <longwave/longwave.h>

static bool print(void *user, lw_token token, const char *text, size_t length)
{
    (void)user, (void)token;
    return fwrite(text, 1, length, stdout) == length && fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        (void)fputs("usage: ask MODEL FILE QUESTION STATE\n", stderr);
        return 2;
    }
    lw_chat_part parts[] = {{.kind = LW_PART_FILE}, {.text = argv[3], .length = strlen(argv[3])}};
    lw_conversation_options options = LW_CONVERSATION_OPTIONS_INIT;
    options.state = argv[4];
    lw_generate_options reply = LW_GENERATE_OPTIONS_INIT;
    reply.on_reply = print;

    lw_model *model = NULL;
    lw_conversation *chat = NULL;
    lw_finish finish = LW_FINISH_END;
    bool ok = lw_text_file_open(&parts[0].file, argv[2], NULL, NULL) == LW_OK &&
              lw_model_load(&model, argv[1], NULL) == LW_OK &&
              lw_conversation_create(&chat, model, &options) == LW_OK &&
              lw_conversation_send(chat, parts, 2) == LW_OK &&
              lw_conversation_reply(&finish, chat, &reply) == LW_OK &&
              lw_conversation_save(chat, NULL, 0) == LW_OK;
    (void)fprintf(ok ? stdout : stderr, "%s\n", ok ? "" : lw_last_error());

    lw_passage found = LW_PASSAGE_INIT;
    for (size_t i = 0; ok && lw_stream_get_passage(&found, lw_conversation_stream(chat), i) == LW_OK; i++) {
        (void)fprintf(stderr, "recalled %s, line %" PRIu64 "\n", found.source, found.first_line);
    }
    lw_conversation_free(chat);
    lw_model_free(model);
    lw_text_file_free(parts[0].file);
    return ok ? 0 : 1;
}
