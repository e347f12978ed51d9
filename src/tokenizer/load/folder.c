/* A model folder: tokenizer.json, tokenizer.model or tekken.json, and what the files beside it say about BOS
 * and end tokens. */
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "tokenizer/tokenizer.h"

enum {
    MAX_CONFIG_BYTES = 16 << 20
};

enum {
    JSON,
    MODEL,
    TEKKEN,
    SETTINGS,
    ADDED,
    GENERATION,
    CONFIG,
    FILES
};

static const char *const names[FILES] = {
    [JSON] = "tokenizer.json",     [MODEL] = "tokenizer.model",
    [TEKKEN] = "tekken.json",      [SETTINGS] = "tokenizer_config.json",
    [ADDED] = "added_tokens.json", [GENERATION] = "generation_config.json",
    [CONFIG] = "config.json"};

typedef struct files {
    char *paths[FILES];
    lw_json configs[FILES];
} files;

/* One that the folder lacks has no keys. */
static lw_status load_config(files *all, size_t file)
{
    const char *path = all->paths[file];
    return lw_is_there(path) ? lw_json_load(&all->configs[file], path, MAX_CONFIG_BYTES) : LW_OK;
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
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %s \"%.60s\" is not in the vocabulary", config->file, key,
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

static lw_status read_vocabulary(lw_tokenizer *tokenizer, files *all, const char *folder)
{
    if (lw_is_there(all->paths[JSON])) {
        return lw_tokenizer_read_json(tokenizer, all->paths[JSON]);
    }
    if (lw_is_there(all->paths[MODEL])) {
        LW_TRY(load_config(all, ADDED));
        return lw_tokenizer_read_model(tokenizer, all->paths[MODEL], &all->configs[SETTINGS],
                                       &all->configs[ADDED]);
    }
    if (lw_is_there(all->paths[TEKKEN])) {
        return lw_tokenizer_read_tekken(tokenizer, all->paths[TEKKEN]);
    }
    return LW_FAIL(LW_ERROR_IO,
                   "%s: there is no tokenizer.json, tokenizer.model or tekken.json; vocab.json and "
                   "merges.txt are not supported",
                   folder);
}

static lw_status read_files(lw_tokenizer *tokenizer, files *all, const char *folder)
{
    for (size_t file = 0; file < FILES; file++) {
        all->paths[file] = lw_format("%s/%s", folder, names[file]);
        if (!all->paths[file]) {
            return LW_ERROR_MEMORY;
        }
    }
    LW_TRY(load_config(all, SETTINGS));
    LW_TRY(read_vocabulary(tokenizer, all, folder));
    LW_TRY(read_settings(tokenizer, &all->configs[SETTINGS]));
    for (size_t file = GENERATION; file <= CONFIG; file++) {
        LW_TRY(load_config(all, file));
        LW_TRY(read_end_ids(tokenizer, &all->configs[file]));
    }
    return lw_template_read_folder(tokenizer, folder);
}

lw_status lw_tokenizer_read_folder(lw_tokenizer *tokenizer, const char *folder)
{
    files all = {0};
    lw_status status = read_files(tokenizer, &all, folder);
    for (size_t file = 0; file < FILES; file++) {
        lw_json_free(&all.configs[file]);
        free(all.paths[file]);
    }
    return status;
}
