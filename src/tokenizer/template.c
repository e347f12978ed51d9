#include "tokenizer/template.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/json.h"
#include "textfile/reader.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/usual_templates.h"

enum {
    MAX_JSON_BYTES = 16 << 20,
    CONFIGS = 3
};

void lw_chat_template_free(lw_chat_template *chat_template)
{
    if (chat_template) {
        free(chat_template->file);
        free(chat_template->source);
        lw_jinja_free(chat_template->jinja);
        free(chat_template->failure);
        free(chat_template);
    }
}

/* Keeps the latest failure for whoever uses the template. */
static lw_status defer(lw_chat_template *made, lw_status status)
{
    made->status = status;
    made->failure = lw_format("%s", lw_last_error());
    return made->failure && status != LW_ERROR_MEMORY ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status begin(lw_chat_template **out, const char *file)
{
    *out = lw_alloc(1, sizeof **out);
    if (*out) {
        (*out)->file = lw_format("%s", file);
    }
    return *out && (*out)->file ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status append(lw_chat_template *made, lw_string more)
{
    char *source = lw_resize(made->source, made->length + more.length, 1);
    if (!source) {
        return LW_ERROR_MEMORY;
    }
    memcpy(source + made->length, more.text, more.length);
    made->source = source;
    made->length += more.length;
    return LW_OK;
}

static lw_status parse(lw_chat_template *made)
{
    lw_status status = lw_jinja_parse(&made->jinja, made->source ? made->source : "", made->length);
    return status == LW_OK
               ? LW_OK
               : defer(made, LW_FAIL(status, "%s: chat template, %s", made->file, lw_last_error()));
}

/* The source's text is NULL if there is no template. Here and below, free the result even after a failure. */
static lw_status create(lw_chat_template **out, lw_string source, const char *file)
{
    LW_TRY(begin(out, file));
    if (!source.text) {
        return defer(*out, LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: there is no chat template", file));
    }
    LW_TRY(append(*out, source));
    return parse(*out);
}

/* Stops once there is too much to parse. */
static lw_status read_pieces(lw_chat_template *made, lw_reader *reader)
{
    while (made->length <= LW_JINJA_MAX_BYTES) {
        lw_string piece = {NULL, 0};
        LW_TRY(lw_reader_next(&piece.text, &piece.length, reader));
        if (piece.length == 0) {
            break;
        }
        LW_TRY(append(made, piece));
    }
    return LW_OK;
}

static lw_status read_jinja(lw_chat_template **out, const char *path)
{
    LW_TRY(begin(out, path));
    lw_reader *reader = NULL;
    lw_status status = lw_reader_open(&reader, path, NULL);
    if (status == LW_OK) {
        status = read_pieces(*out, reader);
    }
    lw_reader_close(reader);
    return status == LW_OK ? parse(*out) : defer(*out, status);
}

static lw_string string_of(const json_t *value)
{
    return (lw_string){json_string_value(value), json_string_length(value)};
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

static lw_string find_source(const lw_json *config)
{
    const json_t *source = lw_json_find(config, "chat_template");
    return string_of(json_is_array(source) ? find_default(source) : source);
}

static lw_status read_json(lw_chat_template **out, const char *path)
{
    lw_json config;
    lw_status status = lw_json_load(&config, path, MAX_JSON_BYTES);
    if (status == LW_OK) {
        status = create(out, find_source(&config), path);
    }
    lw_json_free(&config);
    return status;
}

/* Gives the template if it can be used, and frees it otherwise. */
static lw_status hand_over(lw_chat_template **out, lw_chat_template *made, lw_status status)
{
    if (status == LW_OK && made->jinja) {
        *out = made;
        return LW_OK;
    }
    if (status == LW_OK) {
        status = LW_FAIL(made->status, "%s", made->failure);
    }
    lw_chat_template_free(made);
    return status;
}

lw_status lw_chat_template_parse(lw_chat_template **out, const char *source, size_t length, const char *file)
{
    *out = NULL;
    lw_chat_template *made = NULL;
    lw_status status = create(&made, (lw_string){source, length}, file);
    return hand_over(out, made, status);
}

lw_status lw_chat_template_load(lw_chat_template **out, const char *path)
{
    *out = NULL;
    if (!path) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the chat template's path is NULL");
    }
    const char *extension = strrchr(path, '.');
    lw_chat_template *made = NULL;
    lw_status status =
        extension && strcasecmp(extension, ".json") == 0 ? read_json(&made, path) : read_jinja(&made, path);
    return hand_over(out, made, status);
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

/* The files of a folder that may have something to say. A config that is absent has no keys. */
typedef struct folder_files {
    char *jinja;
    char *paths[CONFIGS];
    lw_json configs[CONFIGS];
} folder_files;

static lw_status load_configs(folder_files *files, const char *folder)
{
    static const char *const names[CONFIGS] = {"tokenizer_config.json", "chat_template.json",
                                               "special_tokens_map.json"};
    for (size_t i = 0; i < CONFIGS; i++) {
        files->paths[i] = lw_format("%s/%s", folder, names[i]);
        if (!files->paths[i]) {
            return LW_ERROR_MEMORY;
        }
        if (lw_is_there(files->paths[i])) {
            LW_TRY(lw_json_load(&files->configs[i], files->paths[i], MAX_JSON_BYTES));
        }
    }
    return LW_OK;
}

static lw_status read_files(lw_tokenizer *tokenizer, folder_files *files, const char *folder)
{
    LW_TRY(load_configs(files, folder));
    for (size_t i = 0; i < CONFIGS; i++) {
        LW_TRY(take_names(tokenizer, &files->configs[i]));
    }
    LW_TRY(keep_token(&tokenizer->chat.bos, tokenizer, tokenizer->bos));

    if (lw_is_there(files->jinja)) {
        return read_jinja(&tokenizer->chat.own, files->jinja);
    }
    for (size_t i = 0; i < CONFIGS; i++) {
        lw_string source = find_source(&files->configs[i]);
        if (source.text) {
            return create(&tokenizer->chat.own, source, files->paths[i]);
        }
    }
    return create(&tokenizer->chat.own, (lw_string){NULL, 0}, folder);
}

lw_status lw_template_read_folder(lw_tokenizer *tokenizer, const char *folder)
{
    folder_files files = {.jinja = lw_format("%s/chat_template.jinja", folder)};
    lw_status status = files.jinja ? read_files(tokenizer, &files, folder) : LW_ERROR_MEMORY;
    for (size_t i = 0; i < CONFIGS; i++) {
        lw_json_free(&files.configs[i]);
        free(files.paths[i]);
    }
    free(files.jinja);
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
    if (!source.text && lw_gguf_is_ollamas(gguf)) {
        source = lw_usual_template(&tokenizer->vocabulary);
    }
    return create(&tokenizer->chat.own, source, lw_gguf_path(gguf));
}

void lw_template_free(lw_template *chat)
{
    lw_chat_template_free(chat->own);
    free(chat->bos);
    free(chat->eos);
}
