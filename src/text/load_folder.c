/* A model folder: tokenizer.json, and what the files beside it say about BOS and end tokens. */
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/json.h"
#include "text/tokenizer.h"

enum {
    MAX_CONFIG_BYTES = 16 << 20
};

typedef lw_status (*config_fn)(lw_tokenizer *tokenizer, const lw_json *config);

/* Does nothing if the folder lacks the file. */
static lw_status read_config(lw_tokenizer *tokenizer, const char *folder, const char *name, config_fn apply)
{
    char *path = lw_format("%s/%s", folder, name);
    if (!path) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = LW_OK;
    if (lw_is_file(path)) {
        lw_json config;
        status = lw_json_load(&config, path, MAX_CONFIG_BYTES);
        if (status == LW_OK) {
            status = apply(tokenizer, &config);
        }
        lw_json_free(&config);
    }
    free(path);
    return status;
}

static lw_status mark_end(lw_vocabulary *vocabulary, const json_t *id, const char *file)
{
    if (!json_is_integer(id)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: eos_token_id is neither an integer nor a list of them", file);
    }
    /* An id outside the vocabulary is never sampled, so it has no reply to end. */
    if (lw_vocabulary_holds(vocabulary, json_integer_value(id))) {
        lw_vocabulary_mark(vocabulary, (lw_token)json_integer_value(id), LW_TOKEN_END);
    }
    return LW_OK;
}

static lw_status read_end_ids(lw_tokenizer *tokenizer, const lw_json *config)
{
    const json_t *ids = lw_json_find(config, "eos_token_id");
    if (ids && !json_is_array(ids)) {
        return mark_end(&tokenizer->vocabulary, ids, config->file);
    }
    for (size_t i = 0; i < json_array_size(ids); i++) {
        LW_TRY(mark_end(&tokenizer->vocabulary, json_array_get(ids, i), config->file));
    }
    return LW_OK;
}

/* A token given by its text, alone or in an object. LW_NO_TOKEN if the key is absent. */
static lw_status read_named(lw_token *out, const lw_tokenizer *tokenizer, const lw_json *config,
                            const char *key)
{
    *out = LW_NO_TOKEN;
    const json_t *value = lw_json_find(config, key);
    if (!value) {
        return LW_OK;
    }
    if (json_is_object(value)) {
        value = json_object_get(value, "content");
    }
    if (!json_is_string(value)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %s is not a string", config->file, key);
    }
    lw_string name = {json_string_value(value), json_string_length(value)};
    *out = lw_vocabulary_find_name(&tokenizer->vocabulary, name);
    if (*out == LW_NO_TOKEN && name.length > 0) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %s \"%.60s\" is not in tokenizer.json", config->file, key,
                       name.text);
    }
    return LW_OK;
}

static lw_status read_settings(lw_tokenizer *tokenizer, const lw_json *config)
{
    lw_token end = LW_NO_TOKEN;
    LW_TRY(read_named(&end, tokenizer, config, "eos_token"));
    if (end != LW_NO_TOKEN) {
        lw_vocabulary_mark(&tokenizer->vocabulary, end, LW_TOKEN_END);
    }
    bool add_bos = false;
    lw_token bos = LW_NO_TOKEN;
    LW_TRY(read_named(&bos, tokenizer, config, "bos_token"));
    LW_TRY(lw_json_bool(&add_bos, config, "add_bos_token", LW_OPTIONAL));
    if (add_bos && tokenizer->bos == LW_NO_TOKEN) {
        tokenizer->bos = bos;
    }
    return LW_OK;
}

static lw_status read_files(lw_tokenizer *tokenizer, const char *folder, const char *json)
{
    if (!lw_is_file(json)) {
        return LW_FAIL(
            LW_ERROR_IO,
            "%s: there is no tokenizer.json; tokenizer.model, vocab.json and merges.txt are not supported",
            folder);
    }
    LW_TRY(lw_tokenizer_read_json(tokenizer, json));
    LW_TRY(read_config(tokenizer, folder, "tokenizer_config.json", read_settings));
    LW_TRY(read_config(tokenizer, folder, "generation_config.json", read_end_ids));
    LW_TRY(read_config(tokenizer, folder, "config.json", read_end_ids));
    return lw_template_read_folder(tokenizer, folder);
}

lw_status lw_tokenizer_read_folder(lw_tokenizer *tokenizer, const char *folder)
{
    char *json = lw_format("%s/tokenizer.json", folder);
    lw_status status = json ? read_files(tokenizer, folder, json) : LW_ERROR_MEMORY;
    free(json);
    return status;
}
