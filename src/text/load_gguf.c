/* The tokenizer inside a GGUF file. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/gguf.h"
#include "text/tokenizer.h"

/* The values of tokenizer.ggml.token_type that matter here. */
enum {
    TYPE_NORMAL = 1,
    TYPE_UNKNOWN = 2,
    TYPE_CONTROL = 3,
    TYPE_USER_DEFINED = 4,
    TYPE_UNUSED = 5
};

/* GGUF does not store split rules, only a name for them. */
typedef struct preset {
    const char *name;
    const char *rules[2];
    bool ignore_merges;
    bool add_bos; /* unless the file says */
} preset;

static const preset presets[] = {
    {"gpt-2", {LW_PATTERN_GPT2, NULL}, false, false},
    {"llama-bpe", {LW_PATTERN_LLAMA3, NULL}, true, true},
    {"smollm", {LW_PATTERN_DIGIT, LW_PATTERN_GPT2}, false, false},
};

typedef struct arrays {
    lw_gguf_text *tokens;
    int64_t *types;
    lw_gguf_text *merges;
    size_t token_count;
    size_t type_count;
    size_t merge_count;
} arrays;

static lw_status find_preset(const preset **out, const lw_gguf *gguf)
{
    const char *name = NULL;
    LW_TRY(lw_gguf_string(&name, NULL, gguf, "tokenizer.ggml.model", LW_REQUIRED));
    if (strcmp(name, "gpt2") != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the tokenizer model \"%.60s\" is not supported, only \"gpt2\" (byte-level BPE)",
                       lw_gguf_path(gguf), name);
    }
    LW_TRY(lw_gguf_string(&name, NULL, gguf, "tokenizer.ggml.pre", LW_REQUIRED));
    for (size_t i = 0; i < LW_COUNT(presets); i++) {
        if (strcmp(name, presets[i].name) == 0) {
            *out = &presets[i];
            return LW_OK;
        }
    }
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the pre-tokenizer \"%.60s\" is not supported",
                   lw_gguf_path(gguf), name);
}

static lw_string string_of(lw_gguf_text text)
{
    return (lw_string){text.text, text.length};
}

static lw_status set_token(lw_vocabulary *vocabulary, lw_token token, lw_string text, int64_t type)
{
    if (type == TYPE_UNUSED) {
        return LW_OK; /* it only pads the list to the model's rows */
    }
    bool special = type == TYPE_CONTROL || type == TYPE_UNKNOWN;
    bool added = special || type == TYPE_USER_DEFINED;
    LW_TRY(lw_vocabulary_set(vocabulary, token, text, added));
    if (special) {
        lw_vocabulary_mark(vocabulary, token, LW_TOKEN_SPECIAL);
    }
    return added && text.length > 0 ? lw_vocabulary_add(vocabulary, token, text, 0) : LW_OK;
}

static lw_status build_vocabulary(lw_vocabulary *vocabulary, const arrays *from)
{
    if (from->types && from->type_count != from->token_count) {
        return LW_FAIL(LW_ERROR_FORMAT, "%zu token types for %zu tokens", from->type_count,
                       from->token_count);
    }
    size_t size = from->token_count;
    while (from->types && size > 0 && from->types[size - 1] == TYPE_UNUSED) {
        size--;
    }
    LW_TRY(lw_vocabulary_init(vocabulary, size, from->merge_count));
    for (size_t i = 0; i < size; i++) {
        int64_t type = from->types ? from->types[i] : TYPE_NORMAL;
        LW_TRY(set_token(vocabulary, (lw_token)i, string_of(from->tokens[i]), type));
    }
    lw_vocabulary_index(vocabulary);
    for (size_t i = 0; i < from->merge_count; i++) {
        LW_TRY(lw_vocabulary_merge_line(vocabulary, string_of(from->merges[i])));
    }
    lw_vocabulary_seal(vocabulary);
    return LW_OK;
}

static lw_status read_arrays(arrays *out, const lw_gguf *gguf)
{
    LW_TRY(lw_gguf_strings(&out->tokens, &out->token_count, gguf, "tokenizer.ggml.tokens", LW_REQUIRED));
    LW_TRY(lw_gguf_integers(&out->types, &out->type_count, gguf, "tokenizer.ggml.token_type", LW_OPTIONAL));
    return lw_gguf_strings(&out->merges, &out->merge_count, gguf, "tokenizer.ggml.merges", LW_REQUIRED);
}

static lw_status read_vocabulary(lw_vocabulary *vocabulary, const lw_gguf *gguf)
{
    arrays from = {0};
    lw_status status = read_arrays(&from, gguf);
    if (status == LW_OK) {
        status = lw_blame(build_vocabulary(vocabulary, &from), lw_gguf_path(gguf));
    }
    free(from.tokens);
    free(from.types);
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
    lw_token bos = LW_NO_TOKEN;
    LW_TRY(read_id(&bos, vocabulary, gguf, "tokenizer.ggml.bos_token_id"));
    LW_TRY(lw_gguf_bool(&add_bos, gguf, "tokenizer.ggml.add_bos_token", LW_OPTIONAL));
    tokenizer->bos = add_bos ? bos : LW_NO_TOKEN;
    return LW_OK;
}

static lw_status read_metadata(lw_tokenizer *tokenizer, const lw_gguf *gguf)
{
    static const char *const options[] = {"tokenizer.ggml.add_space_prefix", "tokenizer.ggml.add_eos_token",
                                          "tokenizer.ggml.remove_extra_whitespaces"};
    const char *path = lw_gguf_path(gguf);
    const preset *kind = NULL;
    LW_TRY(find_preset(&kind, gguf));
    for (size_t i = 0; i < LW_COUNT(options); i++) {
        bool on = false;
        LW_TRY(lw_gguf_bool(&on, gguf, options[i], LW_OPTIONAL));
        if (on) {
            return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the option \"%s\" is not supported", path, options[i]);
        }
    }
    for (size_t i = 0; i < LW_COUNT(kind->rules) && kind->rules[i]; i++) {
        LW_TRY(lw_blame(lw_tokenizer_add_rule(tokenizer, kind->rules[i], false), path));
    }
    LW_TRY(read_vocabulary(&tokenizer->vocabulary, gguf));
    tokenizer->vocabulary.ignore_merges = kind->ignore_merges;
    LW_TRY(read_ids(tokenizer, gguf, kind->add_bos));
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
