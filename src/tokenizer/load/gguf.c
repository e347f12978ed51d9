/* The tokenizer inside a GGUF file. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/gguf.h"
#include "tokenizer/load/pieces.h"
#include "tokenizer/tokenizer.h"

/* For byte-level BPE, GGUF does not store the split rules and the normaliser, only a name for them. */
typedef struct preset {
    const char *names[4];
    const char *rules[2];
    bool nfc;
    bool ignore_merges;
    bool add_bos; /* unless the file says */
} preset;

static const preset presets[] = {
    {.names = {"gpt-2"}, .rules = {LW_PATTERN_GPT2}},
    {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3"},
     .rules = {LW_PATTERN_LLAMA3},
     .ignore_merges = true,
     .add_bos = true},
    {.names = {"qwen2", "deepseek-r1-qwen"}, .rules = {LW_PATTERN_QWEN2}, .nfc = true},
    {.names = {"qwen35"}, .rules = {LW_PATTERN_QWEN35}, .nfc = true},
    {.names = {"smaug-bpe", "dbrx"}, .rules = {LW_PATTERN_LLAMA3}},
    {.names = {"gpt-4o"}, .rules = {LW_PATTERN_GPT4O}},
    {.names = {"seed-coder"}, .rules = {LW_PATTERN_SEED_CODER}, .nfc = true},
    {.names = {"smollm", "refact"}, .rules = {LW_PATTERN_DIGIT, LW_PATTERN_GPT2}},
    {.names = {"tekken", "pixtral"}, .rules = {LW_PATTERN_TEKKEN}, .ignore_merges = true, .add_bos = true},
};

typedef struct arrays {
    lw_gguf_text *tokens;
    int64_t *types;
    float *scores;
    lw_gguf_text *merges;
    size_t token_count;
    size_t type_count;
    size_t score_count;
    size_t merge_count;
    bool of_phi3;
    bool by_scores; /* and not by a list of merges */
} arrays;

static lw_string string_of(lw_gguf_text text)
{
    return (lw_string){text.text, text.length};
}

/* Converters fill the list up to the model's rows with these, and older ones call them user-defined. */
static bool is_padding(lw_string text, size_t id)
{
    char name[32];
    return text.length > 1 && memcmp(text.text, "[P", 2) == 0 &&
           (size_t)snprintf(name, sizeof name, "[PAD%zu]", id) == text.length &&
           memcmp(name, text.text, text.length) == 0;
}

static bool is_called(lw_string text, const char *name)
{
    return text.length == strlen(name) && memcmp(text.text, name, text.length) == 0;
}

/* Phi-3's added tokens take the white space after them, which GGUF has no way to say. */
static bool strips_in_phi3(const lw_piece *piece)
{
    bool is_added = piece->type == LW_PIECE_CONTROL || piece->type == LW_PIECE_USER_DEFINED;
    return is_added && !is_called(piece->text, "<s>") && !is_called(piece->text, "<|endoftext|>");
}

static lw_status list_pieces(lw_pieces *pieces, const arrays *from)
{
    if ((from->types && from->type_count != from->token_count) ||
        (from->scores && from->score_count != from->token_count)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%zu token types and %zu scores for %zu tokens", from->type_count,
                       from->score_count, from->token_count);
    }
    for (size_t i = 0; i < from->token_count; i++) {
        int64_t type = from->types ? from->types[i] : LW_PIECE_NORMAL;
        lw_piece *piece = NULL;
        LW_TRY(lw_pieces_at(&piece, pieces, (int64_t)i));
        piece->text = string_of(from->tokens[i]);
        piece->score = from->scores ? from->scores[i] : 0;
        if (!is_padding(piece->text, i)) {
            piece->type =
                type >= LW_PIECE_NORMAL && type <= LW_PIECE_BYTE ? (lw_piece_type)type : LW_PIECE_NORMAL;
        }
        piece->strips_right = from->of_phi3 && strips_in_phi3(piece);
        /* Most files have turned the space marks of user-defined pieces into spaces, but not all. */
        piece->normalized = piece->type == LW_PIECE_USER_DEFINED &&
                            pieces->alphabet == LW_ALPHABET_SENTENCEPIECE &&
                            memmem(piece->text.text, piece->text.length, LW_SPACE_MARK, LW_SPACE_MARK_BYTES);
    }
    return LW_OK;
}

static lw_status build_vocabulary(lw_vocabulary *vocabulary, lw_pieces *pieces, const arrays *from)
{
    LW_TRY(list_pieces(pieces, from));
    LW_TRY(lw_pieces_build(vocabulary, pieces, from->merge_count));
    for (size_t i = 0; i < from->merge_count; i++) {
        LW_TRY(lw_vocabulary_merge_line(vocabulary, string_of(from->merges[i])));
    }
    return from->by_scores ? lw_pieces_rank(vocabulary, pieces) : lw_vocabulary_check_merges(vocabulary);
}

static lw_status read_arrays(arrays *out, const lw_gguf *gguf, lw_alphabet alphabet)
{
    LW_TRY(lw_gguf_strings(&out->tokens, &out->token_count, gguf, "tokenizer.ggml.tokens", LW_REQUIRED));
    LW_TRY(lw_gguf_integers(&out->types, &out->type_count, gguf, "tokenizer.ggml.token_type", LW_OPTIONAL));
    /* Gemma 4 has SentencePiece's alphabet with a list, under either model's name. */
    const char *architecture = "";
    LW_TRY(lw_gguf_string(&architecture, NULL, gguf, "general.architecture", LW_OPTIONAL));
    out->by_scores = alphabet == LW_ALPHABET_SENTENCEPIECE &&
                     !(strcmp(architecture, "gemma4") == 0 && lw_gguf_has(gguf, "tokenizer.ggml.merges"));
    if (out->by_scores) {
        return lw_gguf_floats(&out->scores, &out->score_count, gguf, "tokenizer.ggml.scores", LW_OPTIONAL);
    }
    /* llama.cpp's writer leaves an empty list out. */
    return lw_gguf_strings(&out->merges, &out->merge_count, gguf, "tokenizer.ggml.merges", LW_OPTIONAL);
}

static lw_status read_vocabulary(lw_vocabulary *vocabulary, const lw_gguf *gguf, lw_alphabet alphabet)
{
    arrays from = {.of_phi3 = alphabet == LW_ALPHABET_SENTENCEPIECE && lw_gguf_has(gguf, "phi3.block_count")};
    lw_pieces pieces = {.alphabet = alphabet};
    lw_status status = read_arrays(&from, gguf, alphabet);
    if (status == LW_OK) {
        status = lw_blame(build_vocabulary(vocabulary, &pieces, &from), lw_gguf_path(gguf));
    }
    free(pieces.items);
    free(from.tokens);
    free(from.types);
    free(from.scores);
    free(from.merges);
    return status;
}

/* LW_NO_TOKEN if the key is absent. */
static lw_status read_id(lw_token *out, const lw_vocabulary *vocabulary, const lw_gguf *gguf, const char *key)
{
    int64_t id = LW_NO_TOKEN;
    LW_TRY(lw_gguf_integer(&id, gguf, key, LW_OPTIONAL));
    if (id != LW_NO_TOKEN && !lw_vocabulary_holds(vocabulary, id)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: %s is %" PRId64 ", but there are %zu tokens", lw_gguf_path(gguf),
                       key, id, vocabulary->size);
    }
    *out = (lw_token)id;
    return LW_OK;
}

/* Only Ollama writes this list. */
static lw_status read_more_ends(lw_vocabulary *vocabulary, const lw_gguf *gguf)
{
    int64_t *ids = NULL;
    size_t count = 0;
    LW_TRY(lw_gguf_integers(&ids, &count, gguf, "tokenizer.ggml.eos_token_ids", LW_OPTIONAL));
    for (size_t i = 0; i < count; i++) {
        if (lw_vocabulary_holds(vocabulary, ids[i])) {
            lw_vocabulary_mark(vocabulary, (lw_token)ids[i], LW_TOKEN_END);
        }
    }
    free(ids);
    return LW_OK;
}

static lw_status read_ids(lw_tokenizer *tokenizer, const lw_gguf *gguf, bool add_bos)
{
    static const char *const ends[] = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                       "tokenizer.ggml.eom_token_id"};
    lw_vocabulary *vocabulary = &tokenizer->vocabulary;
    for (size_t i = 0; i < LW_COUNT(ends); i++) {
        lw_token end = LW_NO_TOKEN;
        LW_TRY(read_id(&end, vocabulary, gguf, ends[i]));
        if (end != LW_NO_TOKEN) {
            lw_vocabulary_mark(vocabulary, end, LW_TOKEN_END);
        }
    }
    LW_TRY(read_more_ends(vocabulary, gguf));
    lw_token bos = LW_NO_TOKEN;
    LW_TRY(read_id(&bos, vocabulary, gguf, "tokenizer.ggml.bos_token_id"));
    LW_TRY(lw_gguf_bool(&add_bos, gguf, "tokenizer.ggml.add_bos_token", LW_OPTIONAL));
    tokenizer->bos = add_bos ? bos : LW_NO_TOKEN;
    return LW_OK;
}

static lw_status require_off(const lw_gguf *gguf, const char *key)
{
    bool on = false;
    LW_TRY(lw_gguf_bool(&on, gguf, key, LW_OPTIONAL));
    return on ? LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the option \"%s\" is not supported", lw_gguf_path(gguf),
                        key)
              : LW_OK;
}

/* Early files, and some of Ollama's, name no rules. A token that only one family has then tells. */
static const char *guess_preset(const lw_vocabulary *vocabulary)
{
    static const struct {
        const char *token;
        lw_token id;
        const char *preset;
    } signs[] = {{"<|eot_id|>", 128009, "llama-bpe"},
                 {"<|im_end|>", 151645, "qwen2"},
                 {"[SYSTEM_PROMPT]", 17, "tekken"}};
    for (size_t i = 0; i < LW_COUNT(signs); i++) {
        lw_string name = {signs[i].token, strlen(signs[i].token)};
        if (lw_vocabulary_find_name(vocabulary, name) == signs[i].id) {
            return signs[i].preset;
        }
    }
    return NULL;
}

static lw_status find_preset(const preset **out, const lw_gguf *gguf, const lw_vocabulary *vocabulary)
{
    const char *guess = guess_preset(vocabulary);
    const char *name = guess;
    LW_TRY(lw_gguf_string(&name, NULL, gguf, "tokenizer.ggml.pre", guess ? LW_OPTIONAL : LW_REQUIRED));
    name = guess && strcmp(name, "default") == 0 ? guess : name;
    for (const preset *kind = presets; kind < presets + LW_COUNT(presets); kind++) {
        for (size_t i = 0; i < LW_COUNT(kind->names) && kind->names[i]; i++) {
            if (strcmp(name, kind->names[i]) == 0) {
                *out = kind;
                return LW_OK;
            }
        }
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the pre-tokenizer \"%.60s\" is not supported",
                   lw_gguf_path(gguf), name);
}

static lw_status read_byte_level(lw_tokenizer *tokenizer, const lw_gguf *gguf)
{
    const preset *kind = NULL;
    LW_TRY(read_vocabulary(&tokenizer->vocabulary, gguf, LW_ALPHABET_BYTE_LEVEL));
    LW_TRY(find_preset(&kind, gguf, &tokenizer->vocabulary));
    LW_TRY(require_off(gguf, "tokenizer.ggml.add_space_prefix"));
    for (size_t i = 0; i < LW_COUNT(kind->rules) && kind->rules[i]; i++) {
        LW_TRY(lw_blame(lw_tokenizer_add_rule(tokenizer, kind->rules[i], false), lw_gguf_path(gguf)));
    }
    tokenizer->normalizer.nfc = kind->nfc;
    /* SmolLM3's files name Smaug's rules, which differ from its own only in this. */
    const char *architecture = "";
    LW_TRY(lw_gguf_string(&architecture, NULL, gguf, "general.architecture", LW_OPTIONAL));
    tokenizer->vocabulary.ignore_merges = kind->ignore_merges || strcmp(architecture, "smollm3") == 0;
    return read_ids(tokenizer, gguf, kind->add_bos);
}

static lw_status read_sentencepiece(lw_tokenizer *tokenizer, const lw_gguf *gguf)
{
    /* Early files of Gemma do not say that it has no dummy space. */
    const char *architecture = "";
    LW_TRY(lw_gguf_string(&architecture, NULL, gguf, "general.architecture", LW_OPTIONAL));
    bool add_space_prefix = strncmp(architecture, "gemma", strlen("gemma")) != 0;
    LW_TRY(lw_gguf_bool(&add_space_prefix, gguf, "tokenizer.ggml.add_space_prefix", LW_OPTIONAL));
    tokenizer->normalizer.spacing = lw_sentencepiece_spacing(add_space_prefix);
    LW_TRY(read_vocabulary(&tokenizer->vocabulary, gguf, LW_ALPHABET_SENTENCEPIECE));
    return read_ids(tokenizer, gguf, true);
}

static lw_status read_metadata(lw_tokenizer *tokenizer, const lw_gguf *gguf)
{
    const char *model = NULL;
    LW_TRY(lw_gguf_string(&model, NULL, gguf, "tokenizer.ggml.model", LW_REQUIRED));
    bool byte_level = strcmp(model, "gpt2") == 0;
    if (!byte_level && strcmp(model, "llama") != 0 && strcmp(model, "gemma4") != 0) {
        return LW_FAIL(
            LW_ERROR_UNSUPPORTED,
            "%s: the tokenizer model \"%.60s\" is not supported, only \"gpt2\", \"llama\" and \"gemma4\"",
            lw_gguf_path(gguf), model);
    }
    LW_TRY(require_off(gguf, "tokenizer.ggml.remove_extra_whitespaces"));
    LW_TRY(byte_level ? read_byte_level(tokenizer, gguf) : read_sentencepiece(tokenizer, gguf));
    return lw_template_read_gguf(tokenizer, gguf);
}

lw_status lw_tokenizer_read_gguf(lw_tokenizer *tokenizer, const char *path)
{
    lw_gguf *gguf = NULL;
    LW_TRY(lw_gguf_open(&gguf, path));
    lw_status status = read_metadata(tokenizer, gguf);
    lw_gguf_close(gguf);
    return status;
}
