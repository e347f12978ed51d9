/* Loading a model, and using its tokenizer. */
#include <stdlib.h>
#include <string.h>

#include "arguments.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "download.h"
#include "engine.h"
#include "host.h"
#include "signals.h"
#include "tokenizer/tokens.h"

enum {
    SLICE_BYTES = 1 << 20 /* that are encoded between two looks for Ctrl-C */
};

lw_status lw_python_parse(cli_settings *out, char *const *words)
{
    static const cli_command command = {.name = "Python",
                                        .options = CLI_COMMON_OPTIONS | CLI_ENGINE_OPTIONS |
                                                   CLI_TAPE_OPTIONS | CLI_REPLY_OPTIONS | CLI_SAVING_OPTIONS |
                                                   CLI_MARKUP_OPTIONS | CLI_BIT(CLI_RAW)};
    return cli_parse(out, &command, words);
}

static lw_status load(lw_python_model *out, cli_settings *settings, char *const *words)
{
    LW_TRY(lw_python_parse(settings, words));
    LW_TRY(cli_load_model(&out->model, settings));
    return cli_pin_model(&out->name, &out->revision, settings);
}

lw_status lw_python_model_load(void *listener, lw_python_model **out, char *const *words)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    cli_settings settings;
    lw_status status = LW_HOSTED(listener, load(*out, &settings, words));
    cli_settings_free(&settings);
    if (status != LW_OK) {
        lw_python_model_free(*out);
        *out = NULL;
    }
    return status;
}

void lw_python_model_free(lw_python_model *model)
{
    if (model) {
        lw_model_free(model->model);
        free(model->name);
        free(model->revision);
        free(model);
    }
}

const lw_model *lw_python_model_get(const lw_python_model *model)
{
    return model->model;
}

static lw_status encode(lw_encoder *encoder, const char *text, size_t length, lw_span_kind kind)
{
    for (size_t at = 0; at < length; at += SLICE_BYTES) {
        LW_TRY(cli_check_interrupt());
        LW_TRY(lw_encoder_write(encoder, text + at, lw_min(length - at, SLICE_BYTES), kind));
    }
    return lw_encoder_finish(encoder);
}

lw_status lw_python_encode(void *listener, lw_token **out, size_t *count, const lw_tokenizer *tokenizer,
                           const char *text, size_t length, lw_span_kind kind)
{
    lw_token_list list = {0};
    lw_encoder *encoder = NULL;
    lw_status status = lw_encoder_create(&encoder, tokenizer, lw_token_list_add, &list);
    if (status == LW_OK) {
        status = LW_HOSTED(listener, encode(encoder, text, length, kind));
    }
    lw_encoder_free(encoder);
    *out = list.items;
    *count = list.count;
    return status;
}

void lw_python_tokens_free(lw_token *tokens)
{
    free(tokens);
}
