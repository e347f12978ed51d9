/* Mistral's tekken.json: a split rule, some special tokens, and then tiktoken's ranks. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "tokenizer/load/pieces.h"
#include "tokenizer/tokenizer.h"

enum {
    MAX_FILE_BYTES = 64 << 20,
    BOS = 1,
    EOS = 2
};

/* For the early files, which name none. */
static const char *const usual_names[] = {"<unk>",
                                          "<s>",
                                          "</s>",
                                          "[INST]",
                                          "[/INST]",
                                          "[AVAILABLE_TOOLS]",
                                          "[/AVAILABLE_TOOLS]",
                                          "[TOOL_RESULTS]",
                                          "[/TOOL_RESULTS]",
                                          "[TOOL_CALLS]",
                                          "[IMG]",
                                          "<pad>",
                                          "[IMG_BREAK]",
                                          "[IMG_END]",
                                          "[PREFIX]",
                                          "[MIDDLE]",
                                          "[SUFFIX]",
                                          "[SYSTEM_PROMPT]",
                                          "[/SYSTEM_PROMPT]",
                                          "[TOOL_CONTENT]"};

typedef struct tekken {
    lw_json json;
    lw_pieces pieces;
    char *bytes; /* of all the ordinary tokens */
} tekken;

/* Item `rank` of a list must be an object that says so, and has a string under `key`. */
static lw_status read_item(lw_string *out, const tekken *self, json_t *list, size_t rank, const char *key)
{
    lw_json item = {json_array_get(list, rank), self->json.file, NULL};
    const json_t *stated = json_object_get(item.node, "rank");
    if (!json_is_integer(stated) || json_integer_value(stated) != (json_int_t)rank) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the token of rank %zu is missing or out of order", item.file,
                       rank);
    }
    return lw_json_string(&out->text, &out->length, &item, key, LW_REQUIRED);
}

static lw_status add_special_tokens(tekken *self, size_t count)
{
    json_t *named = NULL;
    LW_TRY(lw_json_array(&named, &self->json, "special_tokens", LW_OPTIONAL));
    for (size_t id = 0; id < count; id++) {
        lw_piece *piece = NULL;
        LW_TRY(lw_pieces_at(&piece, &self->pieces, (int64_t)id));
        piece->type = LW_PIECE_CONTROL;
        if (id < json_array_size(named)) {
            LW_TRY(read_item(&piece->text, self, named, id, "token_str"));
        } else if (!named && id < LW_COUNT(usual_names)) {
            piece->text = (lw_string){usual_names[id], strlen(usual_names[id])};
        }
    }
    return LW_OK;
}

static lw_status add_ranked_tokens(tekken *self, size_t count)
{
    json_t *list = NULL;
    LW_TRY(lw_json_array(&list, &self->json, "vocab", LW_REQUIRED));
    size_t bytes = 1;
    for (size_t rank = 0; rank < count; rank++) {
        lw_string encoded;
        LW_TRY(read_item(&encoded, self, list, rank, "token_bytes"));
        bytes += encoded.length + 1;
    }
    self->bytes = lw_alloc(bytes, 1);
    if (!self->bytes) {
        return LW_ERROR_MEMORY;
    }
    char *at = self->bytes;
    for (size_t rank = 0; rank < count; rank++, at++) {
        lw_string encoded;
        lw_piece *piece = NULL;
        LW_TRY(read_item(&encoded, self, list, rank, "token_bytes"));
        LW_TRY(lw_pieces_at(&piece, &self->pieces, (int64_t)self->pieces.count));
        const char *end = mempcpy(at, encoded.text, encoded.length);
        *piece = (lw_piece){.text = lw_take_base64(&at), .type = LW_PIECE_NORMAL};
        if (at != end || piece->text.length == 0) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: the token of rank %zu is not in base64", self->json.file,
                           rank);
        }
    }
    return LW_OK;
}

static lw_status build(lw_tokenizer *tokenizer, tekken *self)
{
    const char *path = self->json.file;
    lw_json config;
    const char *rule = NULL;
    int64_t size = 0;
    int64_t special = 0;
    LW_TRY(lw_json_object(&config, &self->json, "config", LW_REQUIRED));
    LW_TRY(lw_json_string(&rule, NULL, &config, "pattern", LW_REQUIRED));
    LW_TRY(lw_json_integer(&size, &config, "default_vocab_size", LW_REQUIRED));
    LW_TRY(lw_json_integer(&special, &config, "default_num_special_tokens", LW_REQUIRED));
    if (special <= EOS || special > size || size > LW_MAX_TOKENS) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: %" PRId64 " tokens of which %" PRId64
                       " are special, where there may be up to %d, and at least 3 special",
                       path, size, special, LW_MAX_TOKENS);
    }
    LW_TRY(add_special_tokens(self, (size_t)special));
    LW_TRY(add_ranked_tokens(self, (size_t)(size - special)));

    lw_vocabulary *vocabulary = &tokenizer->vocabulary;
    LW_TRY(lw_blame(lw_tokenizer_add_rule(tokenizer, rule, false), path));
    LW_TRY(lw_blame(lw_pieces_build(vocabulary, &self->pieces, 0), path));
    LW_TRY(lw_blame(lw_pieces_rank(vocabulary, &self->pieces), path));
    vocabulary->ignore_merges = true;
    lw_vocabulary_mark(vocabulary, EOS, LW_TOKEN_END);
    tokenizer->bos = BOS;
    return LW_OK;
}

lw_status lw_tokenizer_read_tekken(lw_tokenizer *tokenizer, const char *path)
{
    tekken self = {.pieces = {.alphabet = LW_ALPHABET_RAW}};
    lw_status status = lw_json_load(&self.json, path, MAX_FILE_BYTES);
    if (status == LW_OK) {
        status = build(tokenizer, &self);
    }
    lw_json_free(&self.json);
    free(self.pieces.items);
    free(self.bytes);
    return status;
}
