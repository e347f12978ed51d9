#include "chat/setup.h"

#include "base/error.h"
#include "base/file.h"
#include "base/observer.h"
#include "base/wording.h"
#include "chat/frame.h"
#include "chat/prompt.h"
#include "formats/json.h"
#include "stream/stream.h"

lw_status lw_chat_check_template(const lw_conversation_options *options)
{
    const char *path = options->chat_template;
    if (!path) {
        return LW_OK;
    }
    if (!lw_is_file(path)) { /* it is read more than once, so a pipe will not do */
        return LW_FAIL(LW_ERROR_IO, "%s needs a regular file, and '%.200s' is none",
                       lw_spell(options->observer, "chat_template"), path);
    }
    lw_chat_template *custom = NULL;
    lw_status status = lw_chat_template_load(&custom, path);
    lw_chat_template_free(custom);
    return status;
}

/* A size that is too large for the stream's options is too large for any model, and is refused as such. */
static uint32_t narrow(uint64_t size)
{
    return (uint32_t)lw_min(size, UINT32_MAX);
}

void lw_chat_setup_init(lw_chat_setup *out, const lw_model *model, const lw_conversation_options *options)
{
    *out = (lw_chat_setup){model, .stream = LW_STREAM_OPTIONS_INIT, .recall = LW_RECALL_OPTIONS_INIT};
    out->stream.attention = options->attention;
    out->stream.window = narrow(options->window);
    out->stream.cells = narrow(options->cells);
    out->stream.horizon = narrow(options->horizon);
    out->stream.memory = options->memory;
    out->stream.guide = options->guide;
    out->stream.seed = options->seed == LW_ANY_SEED ? 0 : options->seed;
    out->stream.recall = options->recall ? &out->recall : NULL;
    out->skims = !options->reads_all;
    out->recall.slots = narrow(options->recall_slots);
    out->recall.tape_limit = options->tape_limit;
    out->recall.tape_folder = options->tape_folder;
}

/* Composes a first turn, whose message stands for any. Free the prompt whether or not this succeeds. */
static lw_status try_turn(lw_prompt *out, const lw_chat_setup *setup, const char *system)
{
    const lw_chat_part parts[] = {{.text = system, .length = system ? strlen(system) : 0},
                                  {.text = "Hello", .length = strlen("Hello")}};
    const lw_chat_message messages[] = {{"system", &parts[0], .part_count = 1},
                                        {"user", &parts[1], .part_count = 1}};
    *out = (lw_prompt){0};
    return lw_prompt_compose_chat(out, setup, messages + !system, system ? 2 : 1);
}

static lw_status read_tools(lw_chat_setup *setup, const lw_conversation_options *options)
{
    json_t *list = NULL;
    LW_TRY(lw_json_parse_value(&list, options->tools, strlen(options->tools),
                               lw_spell(options->observer, "tools"), NULL));
    lw_status status = lw_tools_read(&setup->tools, list, NULL);
    json_decref(list);
    for (size_t i = 0; i < json_array_size(setup->tools.warnings); i++) {
        lw_notify(options->observer, LW_NOTICE_WARNING, "%s",
                  json_string_value(json_array_get(setup->tools.warnings, i)));
    }
    setup->format.tools = &setup->tools;
    return status;
}

lw_status lw_chat_setup_open(lw_chat_setup *setup, const lw_tokenizer *tokenizer,
                             const lw_conversation_options *options, lw_string source)
{
    if (source.text) {
        LW_TRY(lw_chat_template_parse(&setup->custom, source.text, source.length, options->state));
    } else if (options->chat_template) {
        LW_TRY(lw_chat_template_load(&setup->custom, options->chat_template));
    }
    setup->format = lw_chat_format_of(tokenizer, setup->custom);
    if (options->raw) {
        return LW_OK;
    }

    setup->format.thinking = options->think;
    LW_TRY(lw_learn_tool_use(&setup->format));
    LW_TRY(options->tools ? read_tools(setup, options) : LW_OK);
    lw_status status = lw_frame_rewrites(&setup->rewrites, setup->format, options->system);
    return status == LW_ERROR_MEMORY ? status : LW_OK;
}

void lw_chat_setup_close(lw_chat_setup *setup)
{
    lw_chat_template_free(setup->custom);
    setup->custom = NULL;
    lw_tools_free(&setup->tools);
}

lw_status lw_chat_setup_check(const lw_chat_setup *setup, const lw_conversation_options *options)
{
    if (options->raw) {
        return LW_OK;
    }
    lw_frame frame;
    lw_status status = lw_frame_first(&frame, setup->format, options->system);
    lw_frame_free(&frame);
    if (status == LW_OK && !options->one_turn) {
        status = lw_frame_rewrites(&(bool){false}, setup->format, options->system);
    }
    if (status == LW_OK || status == LW_ERROR_MEMORY) {
        return status;
    }
    /* The messages are our own, so a template that refuses them is not a wrong call. */
    return setup->custom
               ? LW_FAIL(LW_ERROR_UNSUPPORTED, "%s", lw_last_error())
               : LW_FAIL(LW_ERROR_UNSUPPORTED, "%s; give one with %s, or raw text with %s", lw_last_error(),
                         lw_spell(options->observer, "chat_template"), lw_spell(options->observer, "raw"));
}

lw_status lw_chat_check_whole(size_t recall_slots, bool is_raw, const lw_observer *observer)
{
    const char *whole = lw_spell(observer, "whole");
    if (is_raw) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%s needs a chat, and cannot go on with raw text", whole);
    }
    return recall_slots > 0 ? LW_OK
                            : LW_FAIL(LW_ERROR_ARGUMENT,
                                      "%s reads the tape, and there is none without recall, or with exact "
                                      "attention",
                                      whole);
}

lw_status lw_chat_count_pinned(uint32_t *out, const lw_chat_setup *setup,
                               const lw_conversation_options *options)
{
    lw_prompt prompt = {0};
    lw_status status = options->raw ? LW_OK : try_turn(&prompt, setup, options->system);
    *out = narrow(prompt.options.pinned + prompt.unpinned);
    lw_prompt_free(&prompt);
    return status;
}

static lw_phrase way_to_make_room(const lw_conversation_options *options)
{
    const lw_observer *observer = options->observer;
    if (options->memory || options->horizon) {
        return lw_phrase_of("raise %s", lw_spell(observer, options->memory ? "memory" : "horizon"));
    }
    return lw_phrase_of("lower %s or %s", lw_spell(observer, "window"), lw_spell(observer, "cells"));
}

lw_status lw_chat_plan(lw_stream_options *out, const lw_chat_setup *setup, uint32_t pinned,
                       const lw_conversation_options *options)
{
    *out = setup->stream;
    lw_stream_info state = LW_STREAM_INFO_INIT;
    LW_TRY(lw_stream_plan(&state, setup->model, out, 0));
    out->pinned = pinned;
    lw_status status = lw_stream_plan(&state, setup->model, out, 0);
    if (status != LW_OK) {
        return LW_FAIL(status,
                       "the system prompt, of %s with its markup, does not fit: %s; shorten %s, or %s",
                       lw_say_tokens(pinned).text, lw_last_error(), lw_spell(options->observer, "system"),
                       way_to_make_room(options).text);
    }
    if (options->recall && state.attention != LW_ATTENTION_EXACT && state.recall_slots == 0) {
        lw_notify(options->observer, LW_NOTICE_NOTE, "the state has no room for recall, so it is off; %s",
                  way_to_make_room(options).text);
    }
    return LW_OK;
}

uint64_t lw_reply_seed(uint64_t seed, uint64_t turn, uint64_t retries)
{
    if (turn <= 1 && retries == 0) {
        return seed;
    }
    uint64_t of_turn = lw_random_next(&seed) + turn;
    return lw_random_next(&of_turn) + retries;
}
