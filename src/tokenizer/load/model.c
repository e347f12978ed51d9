/* tokenizer.model, with the tokens and settings that the files beside it add. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "formats/stand_in.h"
#include "tokenizer/load/pieces.h"
#include "tokenizer/tokenizer.h"

enum {
    MAX_FILE_BYTES = 64 << 20
};

typedef struct model_loader {
    lw_tokenizer *tokenizer;
    const char *path;
    const lw_json *config;
    const lw_json *added;
    lw_pieces pieces;
} model_loader;

static bool is_added(const lw_piece *piece)
{
    return piece->type == LW_PIECE_USER_DEFINED || piece->type == LW_PIECE_CONTROL ||
           piece->type == LW_PIECE_UNKNOWN;
}

/* A token that the model already has as an added one keeps its kind, though it may get another name. */
static lw_status add_token(lw_piece **out, model_loader *self, int64_t id, lw_string name, const char *file)
{
    LW_TRY(lw_blame(lw_pieces_at(out, &self->pieces, id), file));
    lw_piece *piece = *out;
    if (!is_added(piece)) {
        piece->type = LW_PIECE_USER_DEFINED;
        piece->normalized = false;
    }
    piece->text = name;
    return LW_OK;
}

/* added_tokens.json gives each name's id. */
static lw_status read_added_file(model_loader *self)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(self->added->node, name, value)
    {
        int64_t id = 0;
        lw_piece *piece = NULL;
        LW_TRY(lw_json_integer(&id, self->added, name, LW_REQUIRED));
        LW_TRY(add_token(&piece, self, id, (lw_string){name, strlen(name)}, self->added->file));
    }
    return LW_OK;
}

static lw_status read_described_token(model_loader *self, const lw_json *item)
{
    char *end = NULL;
    int64_t id = strtoll(item->name, &end, 10);
    if (end == item->name || *end != '\0') {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: \"%.60s\" in added_tokens_decoder is not an id", item->file,
                       item->name);
    }
    lw_string name = {NULL, 0};
    lw_added options = {0};
    bool special = false;
    lw_piece *piece = NULL;
    LW_TRY(lw_json_string(&name.text, &name.length, item, "content", LW_REQUIRED));
    LW_TRY(lw_read_added_options(&options, &special, item));
    LW_TRY(add_token(&piece, self, id, name, item->file));
    piece->type = special && piece->type == LW_PIECE_USER_DEFINED ? LW_PIECE_CONTROL : piece->type;
    piece->strips_left = options.strips_left;
    piece->strips_right = options.strips_right;
    return LW_OK;
}

/* tokenizer_config.json describes the token of each id. */
static lw_status read_described_tokens(model_loader *self)
{
    lw_json tokens;
    LW_TRY(lw_json_object(&tokens, self->config, "added_tokens_decoder", LW_OPTIONAL));
    const char *id = NULL;
    json_t *value = NULL;
    json_object_foreach(tokens.node, id, value)
    {
        lw_json item;
        LW_TRY(lw_json_object(&item, &tokens, id, LW_REQUIRED));
        LW_TRY(read_described_token(self, &item));
    }
    return LW_OK;
}

static lw_status build(model_loader *self, int32_t bos, int32_t eos)
{
    lw_vocabulary *vocabulary = &self->tokenizer->vocabulary;
    LW_TRY(read_added_file(self));
    LW_TRY(read_described_tokens(self));
    LW_TRY(lw_blame(lw_pieces_build(vocabulary, &self->pieces, 0), self->path));
    LW_TRY(lw_blame(lw_pieces_rank(vocabulary, &self->pieces), self->path));

    bool add_bos = true;
    LW_TRY(lw_json_bool(&add_bos, self->config, "add_bos_token", LW_OPTIONAL));
    if (add_bos && lw_vocabulary_holds(vocabulary, bos)) {
        self->tokenizer->bos = bos;
    }
    if (lw_vocabulary_holds(vocabulary, eos)) {
        lw_vocabulary_mark(vocabulary, eos, LW_TOKEN_END);
    }
    return LW_OK;
}

static lw_status read_sentencepiece(model_loader *self, lw_string file)
{
    lw_sentencepiece_settings settings;
    LW_TRY(lw_blame(lw_sentencepiece_read(&self->pieces, &settings, file), self->path));
    bool add_prefix_space = true;
    bool legacy = true;
    LW_TRY(lw_json_bool(&add_prefix_space, self->config, "add_prefix_space", LW_OPTIONAL));
    LW_TRY(lw_json_bool(&legacy, self->config, "legacy", LW_OPTIONAL));
    lw_spacing *spacing = &self->tokenizer->normalizer.spacing;
    *spacing = lw_sentencepiece_spacing(settings.add_dummy_prefix && add_prefix_space);
    if (!legacy) {
        spacing->after_token = LW_DUMMY_NEVER;
    }
    return build(self, settings.bos, settings.eos);
}

static lw_status read_tiktoken(model_loader *self, char *file, size_t length)
{
    LW_TRY(lw_blame(lw_tiktoken_read(&self->pieces, file, length), self->path));
    LW_TRY(lw_tokenizer_add_rule(self->tokenizer, LW_PATTERN_LLAMA3, false));
    LW_TRY(build(self, LW_LLAMA3_BOS, LW_NO_TOKEN));
    self->tokenizer->vocabulary.ignore_merges = true;
    return LW_OK;
}

lw_status lw_tokenizer_read_model(lw_tokenizer *tokenizer, const char *path, const lw_json *config,
                                  const lw_json *added)
{
    char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_read_genuine(&text, &length, path, MAX_FILE_BYTES));
    model_loader self = {tokenizer, path, config, added, {0}};
    lw_string file = {text, length};
    lw_status status =
        lw_is_tiktoken(file) ? read_tiktoken(&self, text, length) : read_sentencepiece(&self, file);
    free(self.pieces.items);
    free(text);
    return status;
}
