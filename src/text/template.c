#include "text/template.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/json.h"
#include "text/tokenizer.h"

enum {
    MAX_FILE_BYTES = 16 << 20
};

/* The source's text is NULL if the model has no template. */
static lw_status install(lw_tokenizer *tokenizer, lw_string source, const char *file)
{
    lw_template *chat = &tokenizer->chat;
    chat->file = lw_format("%s", file);
    if (!chat->file) {
        return LW_ERROR_MEMORY;
    }
    chat->present = source.text != NULL;
    if (chat->present) {
        LW_TRY(lw_chatml_recognise(&chat->chatml, source));
    }
    return LW_OK;
}

/* The first name that is found stays. */
static lw_status keep_name(char **name, lw_string text)
{
    if (*name || !text.text) {
        return LW_OK;
    }
    *name = lw_format("%.*s", (int)text.length, text.text);
    return *name ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status keep_token(char **name, const lw_tokenizer *tokenizer, int64_t token)
{
    const lw_vocabulary *vocabulary = &tokenizer->vocabulary;
    return lw_vocabulary_holds(vocabulary, token)
               ? keep_name(name, lw_vocabulary_bytes(vocabulary, (lw_token)token))
               : LW_OK;
}

static lw_string string_of(const json_t *value)
{
    return (lw_string){json_string_value(value), json_string_length(value)};
}

/* A token is given by its text, alone or in an object. */
static lw_string token_name(const lw_json *config, const char *key)
{
    const json_t *value = lw_json_find(config, key);
    return string_of(json_is_object(value) ? json_object_get(value, "content") : value);
}

static lw_status take_names(lw_tokenizer *tokenizer, const lw_json *config)
{
    LW_TRY(keep_name(&tokenizer->chat.bos, token_name(config, "bos_token")));
    return keep_name(&tokenizer->chat.eos, token_name(config, "eos_token"));
}

static const json_t *find_default(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(list, i), "name"));
        if (name && strcmp(name, "default") == 0) {
            return json_object_get(json_array_get(list, i), "template");
        }
    }
    return NULL;
}

static lw_status take_template(lw_tokenizer *tokenizer, const lw_json *config)
{
    const json_t *source = lw_json_find(config, "chat_template");
    source = json_is_array(source) ? find_default(source) : source;
    if (!source || tokenizer->chat.file) {
        return LW_OK;
    }
    if (!json_is_string(source)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: chat_template is not a string", config->file);
    }
    return install(tokenizer, string_of(source), config->file);
}

static lw_status read_source(lw_tokenizer *tokenizer, const char *path)
{
    char *source = NULL;
    size_t length = 0;
    LW_TRY(lw_file_read_all(&source, &length, path, MAX_FILE_BYTES));
    lw_status status = install(tokenizer, (lw_string){source, length}, path);
    free(source);
    return status;
}

/* These do nothing if the folder lacks the file. */
static lw_status load_config(lw_json *out, char **path, const char *folder, const char *name)
{
    *path = lw_format("%s/%s", folder, name);
    if (!*path) {
        return LW_ERROR_MEMORY;
    }
    return lw_is_file(*path) ? lw_json_load(out, *path, MAX_FILE_BYTES) : LW_OK;
}

static lw_status read_jinja(lw_tokenizer *tokenizer, const char *folder)
{
    char *path = lw_format("%s/chat_template.jinja", folder);
    if (!path) {
        return LW_ERROR_MEMORY;
    }
    lw_status status = lw_is_file(path) ? read_source(tokenizer, path) : LW_OK;
    free(path);
    return status;
}

enum {
    CONFIGS = 3
};

static lw_status read_configs(lw_tokenizer *tokenizer, lw_json *configs, char **paths, const char *folder)
{
    static const char *const names[CONFIGS] = {"tokenizer_config.json", "chat_template.json",
                                               "special_tokens_map.json"};
    for (size_t i = 0; i < CONFIGS; i++) {
        LW_TRY(load_config(&configs[i], &paths[i], folder, names[i]));
        LW_TRY(take_names(tokenizer, &configs[i]));
    }
    LW_TRY(keep_token(&tokenizer->chat.bos, tokenizer, tokenizer->bos));
    LW_TRY(read_jinja(tokenizer, folder));
    for (size_t i = 0; i < CONFIGS; i++) {
        LW_TRY(take_template(tokenizer, &configs[i]));
    }
    return tokenizer->chat.file ? LW_OK : install(tokenizer, (lw_string){NULL, 0}, folder);
}

lw_status lw_template_read_folder(lw_tokenizer *tokenizer, const char *folder)
{
    lw_json configs[CONFIGS] = {0};
    char *paths[CONFIGS] = {0};
    lw_status status = read_configs(tokenizer, configs, paths, folder);
    for (size_t i = 0; i < CONFIGS; i++) {
        lw_json_free(&configs[i]);
        free(paths[i]);
    }
    return status;
}

static lw_status read_gguf_name(char **name, const lw_tokenizer *tokenizer, const lw_gguf *gguf,
                                const char *key)
{
    int64_t token = LW_NO_TOKEN;
    LW_TRY(lw_gguf_integer(&token, gguf, key, LW_OPTIONAL));
    return keep_token(name, tokenizer, token);
}

lw_status lw_template_read_gguf(lw_tokenizer *tokenizer, const lw_gguf *gguf)
{
    LW_TRY(read_gguf_name(&tokenizer->chat.bos, tokenizer, gguf, "tokenizer.ggml.bos_token_id"));
    LW_TRY(read_gguf_name(&tokenizer->chat.eos, tokenizer, gguf, "tokenizer.ggml.eos_token_id"));
    LW_TRY(keep_token(&tokenizer->chat.bos, tokenizer, tokenizer->bos));
    lw_string source = {NULL, 0};
    LW_TRY(lw_gguf_string(&source.text, &source.length, gguf, "tokenizer.chat_template", LW_OPTIONAL));
    return install(tokenizer, source, lw_gguf_path(gguf));
}

void lw_template_free(lw_template *chat)
{
    free(chat->file);
    free(chat->bos);
    free(chat->eos);
    free(chat->chatml);
}
