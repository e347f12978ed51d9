/* tokenizer.json, as the `tokenizers` library writes it. A setting that would change the ids is either
 * carried out or refused. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "formats/json.h"
#include "text/tokenizer.h"

enum {
    MAX_FILE_BYTES = 128 << 20
};

typedef struct loader {
    lw_tokenizer *tokenizer;
    lw_vocabulary *vocabulary;
    const char *file;
    bool byte_level; /* whether the ByteLevel step has been seen */
} loader;

typedef lw_status (*step_fn)(loader *self, const lw_json *step, const char *type);

static lw_string string_of(const json_t *value)
{
    return (lw_string){json_string_value(value), json_string_length(value)};
}

static lw_status item_of(lw_json *out, const loader *self, const json_t *list, size_t index, const char *name)
{
    *out = (lw_json){json_array_get(list, index), self->file, name};
    if (!json_is_object(out->node)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: item %zu of %s is not an object", self->file, index, name);
    }
    return LW_OK;
}

static lw_status refuse(const loader *self, const char *kind, const char *name)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the %s \"%s\" is not supported", self->file, kind, name);
}

/* Fails if the object sets `key` to anything that has an effect. */
static lw_status require_off(const loader *self, const lw_json *json, const char *key, const char *kind)
{
    const json_t *value = lw_json_find(json, key);
    bool off = !value || json_is_false(value) || (json_is_string(value) && json_string_length(value) == 0) ||
               (json_is_number(value) && json_number_value(value) == 0);
    return off ? LW_OK : refuse(self, kind, key);
}

/* Visits a step, or the steps of a Sequence, which it keeps under `list`. */
/* NOLINTNEXTLINE(misc-no-recursion): the JSON parser bounds the depth */
static lw_status walk(loader *self, const lw_json *step, const char *list, step_fn visit)
{
    const char *type = NULL;
    LW_TRY(lw_json_string(&type, NULL, step, "type", LW_REQUIRED));
    if (strcmp(type, "Sequence") != 0) {
        return visit(self, step, type);
    }
    json_t *steps = NULL;
    LW_TRY(lw_json_array(&steps, step, list, LW_REQUIRED));
    for (size_t i = 0; i < json_array_size(steps); i++) {
        lw_json inner;
        LW_TRY(item_of(&inner, self, steps, i, list));
        LW_TRY(walk(self, &inner, list, visit));
    }
    return LW_OK;
}

static lw_status read_steps(loader *self, const lw_json *root, const char *key, const char *list,
                            step_fn visit)
{
    lw_json step;
    LW_TRY(lw_json_object(&step, root, key, LW_OPTIONAL));
    return step.node ? walk(self, &step, list, visit) : LW_OK;
}

static lw_status add_rule(loader *self, const char *pattern, bool literal)
{
    return lw_blame(lw_tokenizer_add_rule(self->tokenizer, pattern, literal), self->file);
}

static lw_status read_split(loader *self, const lw_json *step)
{
    /* `invert` only swaps the names of matches and gaps, which Isolated treats alike. */
    const char *behavior = NULL;
    LW_TRY(lw_json_string(&behavior, NULL, step, "behavior", LW_REQUIRED));
    if (strcmp(behavior, "Isolated") != 0) {
        return refuse(self, "Split behavior", behavior);
    }
    lw_json pattern;
    LW_TRY(lw_json_object(&pattern, step, "pattern", LW_REQUIRED));
    bool literal = lw_json_find(&pattern, "String") != NULL;
    const char *text = NULL;
    LW_TRY(lw_json_string(&text, NULL, &pattern, literal ? "String" : "Regex", LW_REQUIRED));
    return add_rule(self, text, literal);
}

static lw_status read_pre_tokenizer(loader *self, const lw_json *step, const char *type)
{
    if (self->byte_level) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the pre-tokenizer \"%s\" is not supported after ByteLevel",
                       self->file, type);
    }
    if (strcmp(type, "Split") == 0) {
        return read_split(self, step);
    }
    if (strcmp(type, "Digits") == 0) {
        bool individual = false;
        LW_TRY(lw_json_bool(&individual, step, "individual_digits", LW_OPTIONAL));
        return add_rule(self, individual ? LW_PATTERN_DIGIT : LW_PATTERN_DIGITS, false);
    }
    if (strcmp(type, "ByteLevel") == 0) {
        self->byte_level = true;
        bool use_regex = true;
        LW_TRY(require_off(self, step, "add_prefix_space", "ByteLevel option"));
        LW_TRY(lw_json_bool(&use_regex, step, "use_regex", LW_OPTIONAL));
        return use_regex ? add_rule(self, LW_PATTERN_GPT2, false) : LW_OK;
    }
    return refuse(self, "pre-tokenizer", type);
}

static lw_status read_normalizer(loader *self, const lw_json *step, const char *type)
{
    (void)step;
    return refuse(self, "normalizer", type);
}

static lw_status read_decoder(loader *self, const lw_json *step, const char *type)
{
    (void)step;
    return strcmp(type, "ByteLevel") == 0 ? LW_OK : refuse(self, "decoder", type);
}

static lw_status read_post_processor(loader *self, const lw_json *step, const char *type)
{
    if (strcmp(type, "ByteLevel") == 0) {
        return LW_OK; /* it changes only offsets */
    }
    if (strcmp(type, "TemplateProcessing") != 0) {
        return refuse(self, "post-processor", type);
    }
    json_t *single = NULL;
    LW_TRY(lw_json_array(&single, step, "single", LW_REQUIRED));
    size_t count = json_array_size(single);
    bool ends_with_text = json_object_get(json_array_get(single, count - 1), "Sequence") != NULL;
    if (ends_with_text && count == 1) {
        return LW_OK;
    }

    const json_t *first = json_object_get(json_array_get(single, 0), "SpecialToken");
    const char *name = json_string_value(json_object_get(first, "id"));
    const json_t *special = name ? json_object_get(lw_json_find(step, "special_tokens"), name) : NULL;
    const json_t *ids = json_object_get(special, "ids");
    if (!ends_with_text || count != 2 || json_array_size(ids) != 1 || self->tokenizer->bos != LW_NO_TOKEN) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: TemplateProcessing is supported only to put one token before the text",
                       self->file);
    }
    const json_t *id = json_array_get(ids, 0);
    if (!json_is_integer(id) || !lw_vocabulary_holds(self->vocabulary, json_integer_value(id))) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the post-processor's token \"%s\" is not in the vocabulary",
                       self->file, name);
    }
    self->tokenizer->bos = (lw_token)json_integer_value(id);
    return LW_OK;
}

static lw_status check_model(const loader *self, const lw_json *model)
{
    static const char *const options[] = {"dropout", "continuing_subword_prefix", "end_of_word_suffix"};
    const char *type = "BPE"; /* old files do not say */
    LW_TRY(lw_json_string(&type, NULL, model, "type", LW_OPTIONAL));
    if (strcmp(type, "BPE") != 0) {
        return refuse(self, "tokenizer model", type);
    }
    for (size_t i = 0; i < LW_COUNT(options); i++) {
        LW_TRY(require_off(self, model, options[i], "BPE option"));
    }
    return require_off(self, model, "byte_fallback", "SentencePiece-style option");
}

/* Checks an id, and raises `*size` to hold it. */
static lw_status count_id(size_t *size, const loader *self, const json_t *id, const char *name)
{
    if (!json_is_integer(id) || json_integer_value(id) < 0 || json_integer_value(id) >= LW_MAX_TOKENS) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the id of \"%.60s\" is not an integer from 0 to %d", self->file,
                       name, LW_MAX_TOKENS - 1);
    }
    *size = lw_max(*size, (size_t)json_integer_value(id) + 1);
    return LW_OK;
}

static lw_status read_tokens(loader *self, json_t *vocab, const json_t *added, size_t merges)
{
    size_t size = 0;
    const char *name = NULL;
    json_t *id = NULL;
    json_object_foreach(vocab, name, id)
    {
        LW_TRY(count_id(&size, self, id, name));
    }
    for (size_t i = 0; i < json_array_size(added); i++) {
        lw_json item;
        LW_TRY(item_of(&item, self, added, i, "added_tokens"));
        LW_TRY(lw_json_string(&name, NULL, &item, "content", LW_REQUIRED));
        LW_TRY(count_id(&size, self, lw_json_find(&item, "id"), name));
    }
    LW_TRY(lw_blame(lw_vocabulary_init(self->vocabulary, size, merges), self->file));
    json_object_foreach(vocab, name, id)
    {
        lw_string spelling = {name, strlen(name)};
        lw_status status =
            lw_vocabulary_set(self->vocabulary, (lw_token)json_integer_value(id), spelling, false);
        LW_TRY(lw_blame(status, self->file));
    }
    lw_vocabulary_index(self->vocabulary);
    return LW_OK;
}

/* `tokenizers` numbers added tokens itself: one keeps its id in the vocabulary, or takes `*next`. */
static lw_status read_added(loader *self, const lw_json *item, const json_t *vocab, int64_t *next)
{
    static const char *const options[] = {"single_word", "lstrip", "rstrip"};
    for (size_t i = 0; i < LW_COUNT(options); i++) {
        LW_TRY(require_off(self, item, options[i], "added-token option"));
    }
    bool special = false;
    LW_TRY(lw_json_bool(&special, item, "special", LW_OPTIONAL));
    bool normalized = !special;
    LW_TRY(lw_json_bool(&normalized, item, "normalized", LW_OPTIONAL));

    lw_string content = string_of(lw_json_find(item, "content"));
    lw_token token = (lw_token)json_integer_value(lw_json_find(item, "id"));
    const json_t *known = json_object_get(vocab, content.text);
    int64_t expected = known ? json_integer_value(known) : *next;
    if (token != expected) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "%s: the added token \"%.60s\" has the id %d, where its place gives %" PRId64,
                       self->file, content.text, token, expected);
    }
    *next = token >= *next ? token + 1 : *next;
    if (!known) {
        LW_TRY(lw_blame(lw_vocabulary_set(self->vocabulary, token, content, true), self->file));
    }
    if (special) {
        lw_vocabulary_mark(self->vocabulary, token, LW_TOKEN_SPECIAL);
    }
    return lw_blame(lw_vocabulary_add(self->vocabulary, token, content, normalized ? 1 : 0), self->file);
}

static lw_status read_merge(lw_vocabulary *vocabulary, const json_t *merge)
{
    if (json_is_string(merge)) {
        bool comment = strncmp(json_string_value(merge), "#version", strlen("#version")) == 0;
        return comment ? LW_OK : lw_vocabulary_merge_line(vocabulary, string_of(merge));
    }
    const json_t *left = json_array_get(merge, 0);
    const json_t *right = json_array_get(merge, 1);
    if (json_array_size(merge) != 2 || !json_is_string(left) || !json_is_string(right)) {
        return LW_FAIL(LW_ERROR_FORMAT, "a merge is neither a string nor a pair of strings");
    }
    return lw_vocabulary_merge(vocabulary, string_of(left), string_of(right));
}

static lw_status read_unknown(loader *self, const lw_json *model, const json_t *vocab)
{
    const char *name = NULL;
    LW_TRY(lw_json_string(&name, NULL, model, "unk_token", LW_OPTIONAL));
    const json_t *id = name ? json_object_get(vocab, name) : NULL;
    if (id) {
        self->vocabulary->unknown = (lw_token)json_integer_value(id);
    }
    /* It matters only if some byte needs it. */
    for (size_t byte = 0; name && !id && byte < LW_COUNT(self->vocabulary->byte_tokens); byte++) {
        if (self->vocabulary->byte_tokens[byte] == LW_NO_TOKEN) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: unk_token \"%.60s\" is not in the vocabulary", self->file,
                           name);
        }
    }
    return lw_json_bool(&self->vocabulary->fuse_unknown, model, "fuse_unk", LW_OPTIONAL);
}

static lw_status read_vocabulary(loader *self, const lw_json *root, const lw_json *model)
{
    lw_json vocab;
    json_t *merges = NULL;
    json_t *added = NULL;
    LW_TRY(lw_json_object(&vocab, model, "vocab", LW_REQUIRED));
    LW_TRY(lw_json_array(&merges, model, "merges", LW_REQUIRED));
    LW_TRY(lw_json_array(&added, root, "added_tokens", LW_OPTIONAL));
    LW_TRY(read_tokens(self, vocab.node, added, json_array_size(merges)));

    int64_t next = (int64_t)json_object_size(vocab.node);
    for (size_t i = 0; i < json_array_size(added); i++) {
        lw_json item;
        LW_TRY(item_of(&item, self, added, i, "added_tokens"));
        LW_TRY(read_added(self, &item, vocab.node, &next));
    }
    for (size_t i = 0; i < json_array_size(merges); i++) {
        LW_TRY(lw_blame(read_merge(self->vocabulary, json_array_get(merges, i)), self->file));
    }
    lw_vocabulary_seal(self->vocabulary);
    LW_TRY(lw_json_bool(&self->vocabulary->ignore_merges, model, "ignore_merges", LW_OPTIONAL));
    return read_unknown(self, model, vocab.node);
}

static lw_status read_root(loader *self, const lw_json *root)
{
    lw_json model;
    LW_TRY(lw_json_object(&model, root, "model", LW_REQUIRED));
    LW_TRY(check_model(self, &model));
    LW_TRY(read_steps(self, root, "normalizer", "normalizers", read_normalizer));
    LW_TRY(read_steps(self, root, "pre_tokenizer", "pretokenizers", read_pre_tokenizer));
    if (!self->byte_level) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: BPE without the ByteLevel pre-tokenizer is not supported",
                       self->file);
    }
    LW_TRY(read_steps(self, root, "decoder", "decoders", read_decoder));
    LW_TRY(read_vocabulary(self, root, &model));
    return read_steps(self, root, "post_processor", "processors", read_post_processor);
}

lw_status lw_tokenizer_read_json(lw_tokenizer *tokenizer, const char *path)
{
    loader self = {tokenizer, &tokenizer->vocabulary, path, false};
    lw_json root;
    lw_status status = lw_json_load(&root, path, MAX_FILE_BYTES);
    if (status == LW_OK) {
        status = read_root(&self, &root);
    }
    lw_json_free(&root);
    return status;
}
