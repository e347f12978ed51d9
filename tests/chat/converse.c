/* The conversation of tests/e2e/test_fronts.py, through the public API.
 *
 *     converse MODEL TEMPLATE GUIDE TEMPERATURE FILE STATE MESSAGE... */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <longwave/longwave.h>

enum {
    MODEL = 1,
    TEMPLATE,
    GUIDE,
    TEMPERATURE,
    TEXT,
    STATE,
    MESSAGES
};

int main(int argc, char **argv)
{
    if (argc <= MESSAGES) {
        return 2;
    }
    lw_conversation_options options = LW_CONVERSATION_OPTIONS_INIT;
    options.system = "Be brief.";
    options.chat_template = argv[TEMPLATE];
    options.guide = strcmp(argv[GUIDE], "on") == 0;
    options.window = 128;
    options.cells = 128;
    options.seed = 7;
    lw_sampling sampling = LW_SAMPLING_INIT;
    sampling.temperature = strtof(argv[TEMPERATURE], NULL);
    sampling.top_k = 5;
    lw_generate_options reply = LW_GENERATE_OPTIONS_INIT;
    reply.max_tokens = 40;
    reply.sampling = &sampling;

    lw_model *model = NULL;
    lw_conversation *chat = NULL;
    lw_chat_part file = {.kind = LW_PART_FILE};
    bool ok = lw_model_load(&model, argv[MODEL], NULL) == LW_OK &&
              lw_conversation_create(&chat, model, &options) == LW_OK &&
              lw_text_file_open(&file.file, argv[TEXT], NULL, NULL) == LW_OK &&
              lw_conversation_write(chat, &file, 1) == LW_OK;
    for (int i = MESSAGES; ok && i < argc; i++) {
        lw_chat_part message = {.text = argv[i], .length = strlen(argv[i])};
        lw_finish finish = LW_FINISH_END;
        ok = lw_conversation_send(chat, &message, 1) == LW_OK &&
             lw_conversation_reply(&finish, chat, &reply) == LW_OK;
    }
    ok = ok && lw_conversation_save(chat, argv[STATE], 0) == LW_OK;
    (void)fputs(ok ? "" : lw_last_error(), stderr);
    lw_text_file_free(file.file);
    lw_conversation_free(chat);
    lw_model_free(model);
    return ok ? 0 : 1;
}
