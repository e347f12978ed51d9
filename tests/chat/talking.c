#include "talking.h"

#include <stdio.h>

#include "base/file.h"
#include "base/memory.h"
#include "stream/stream.h"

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
    lw_status status = talk_send(chat, text);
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

lw_conversation *talk_start(const talk_stage *stage, lw_conversation_options options)
{
    lw_conversation *chat = NULL;
    assert_ok(lw_conversation_create(&chat, stage->model, &options));
    return chat;
}

void talk_assert_same_files(const talk_stage *stage, lw_conversation *one, lw_conversation *other)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/compared", stage->folder);
    char *bytes[2];
    size_t lengths[2];
    for (size_t i = 0; i < 2; i++) {
        assert_ok(lw_conversation_save(i ? other : one, path, 0));
        assert_ok(lw_file_read_all(&bytes[i], &lengths[i], path, 1 << 24));
        lw_conversation_free(i ? other : one);
    }
    assert_int_equal(lengths[0], lengths[1]);
    assert_true(memcmp(bytes[0], bytes[1], lengths[0]) == 0);
    free(bytes[0]);
    free(bytes[1]);
}

bool talk_count_down(void *user)
{
    uint64_t *countdown = user;
    *countdown -= *countdown > 0;
    return *countdown == 0;
}

lw_status talk_send(lw_conversation *chat, const char *text)
{
    return lw_conversation_send(chat, &(lw_chat_part){.text = text, .length = strlen(text)}, 1);
}

lw_status talk_write(lw_conversation *chat, const char *text)
{
    return lw_conversation_write(chat, &(lw_chat_part){.text = text, .length = strlen(text)}, 1);
}

void talk_dictate(lw_conversation *chat, const char *text)
{
    lw_bias bias = {0, 100};
    lw_sampling sampling = LW_SAMPLING_INIT;
    sampling.biases = &bias;
    sampling.bias_count = 1;
    lw_generate_options options = LW_GENERATE_OPTIONS_INIT;
    options.max_tokens = (uint32_t)strlen(text);
    options.sampling = &sampling;
    assert_ok(lw_conversation_begin_reply(chat, &options));
    for (lw_reply_step step = LW_REPLY_STEP_INIT; !step.is_last; text += *text != '\0') {
        bias.token = (uint8_t)*text;
        assert_ok(lw_conversation_step(&step, chat));
        assert_int_equal(step.token, *text ? bias.token : -1);
    }
}

char *talk_make_text(size_t length, uint64_t seed)
{
    char *text = lw_alloc(length + 1, 1);
    for (size_t i = 0; i < length; i++) {
        text[i] = (char)(i % 50 == 48 ? '\n' : i % 5 == 3 ? ' ' : 'a' + (int)(lw_random_next(&seed) % 7));
    }
    text[length - 1] = '.';
    return text;
}

lw_token_list talk_read_tape(const lw_conversation *chat)
{
    const lw_stream *stream = lw_conversation_stream(chat);
    lw_token_list tape = {lw_alloc(stream->tokens, sizeof(lw_token)), stream->tokens, stream->tokens};
    assert_int_equal(lw_tape_end(stream->recorder.tape), tape.count);
    assert_ok(lw_tape_read(tape.items, stream->recorder.tape, 0, tape.count));
    return tape;
}

lw_stream *talk_plain_twin(const lw_conversation *chat)
{
    const lw_stream *stream = lw_conversation_stream(chat);
    lw_stream_info info = info_of(stream);
    lw_stream_options options = {sizeof options, info.attention, info.window,
                                 info.cells,     info.horizon,   .pinned = info.pinned};
    return create_stream(stream->model, options);
}

bool talk_once_shown(void *chat)
{
    const lw_conversation *const *watched = chat;
    return *watched && lw_conversation_stream(*watched)->shown > 0;
}
