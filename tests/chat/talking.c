#include "talking.h"

#include <stdio.h>

#include "stream/saving.h"

#define TURNS "{% for m in messages %}<{{ m.role }}>{{ m.content"
#define OPENING " }}\n{% endfor %}{% if add_generation_prompt %}<assistant>{% endif %}"

static FILE *create(char path[PATH_MAX], const talk_stage *stage, const char *name)
{
    (void)snprintf(path, PATH_MAX, "%s/%s", stage->folder, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    return file;
}

int talk_set_stage(void **state)
{
    static talk_stage stage;
    stage.folder = test_folder_create();
    tiny_model tiny = tiny_model_default();
    tiny.config.layers = 1;
    tiny.config.hidden = 32;
    tiny.config.feed_forward = 32;
    tiny.config.head_size = 8;
    stage.model = write_and_load(&tiny, stage.folder);

    FILE *files[] = {create(stage.templates[0], &stage, "plain.jinja"),
                     create(stage.templates[1], &stage, "rewriting.jinja"),
                     create(stage.story, &stage, "story.txt")};
    (void)fputs(TURNS " | trim" OPENING, files[0]);
    (void)fputs(TURNS "[2 * (m.role == 'assistant'):]" OPENING, files[1]);
    for (int line = 0; line < 30; line++) {
        (void)fprintf(files[2], line == 2 ? "The zebra has key %d.\n" : "Tide %d came in.\n", line);
    }
    *state = &stage;
    return fclose(files[0]) | fclose(files[1]) | fclose(files[2]);
}

int talk_clear_stage(void **state)
{
    talk_stage *stage = *state;
    lw_model_free(stage->model);
    test_folder_remove(stage->folder);
    return 0;
}

lw_conversation_options talk_options(const talk_stage *stage, bool rewrites)
{
    lw_conversation_options options = LW_CONVERSATION_OPTIONS_INIT;
    options.system = "Be brief.";
    options.chat_template = stage->templates[rewrites];
    options.tape_folder = stage->folder;
    options.window = 64;
    options.cells = 48;
    options.recall_slots = 64;
    options.guide = true;
    options.seed = 3;
    return options;
}

lw_status talk_reply(lw_conversation *chat)
{
    lw_sampling sampling = LW_SAMPLING_INIT;
    sampling.temperature = 1;
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = 9;
    options.sampling = &sampling;
    return lw_conversation_reply(&(lw_finish){LW_FINISH_END}, chat, &options);
}

lw_status talk_say(lw_conversation *chat, const char *text)
{
    lw_status status = lw_conversation_send(chat, &(lw_chat_part){.text = text, .length = strlen(text)}, 1);
    return status == LW_OK ? talk_reply(chat) : status;
}

lw_status talk_write_file(lw_conversation *chat, const char *path)
{
    lw_chat_part part = {.kind = LW_PART_FILE};
    lw_status status = lw_text_file_open(&part.file, path, NULL, NULL);
    status = status == LW_OK ? lw_conversation_write(chat, &part, 1) : status;
    lw_text_file_free(part.file);
    return status;
}

lw_conversation_info talk_info(const lw_conversation *chat)
{
    lw_conversation_info info = LW_CONVERSATION_INFO_INIT;
    assert_ok(lw_conversation_get_info(&info, chat));
    return info;
}
