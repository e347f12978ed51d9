/* tokenizer.json, as the `tokenizers` library writes it. A setting that would change the ids is either
 * carried out or refused. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "tokenizer/load/json_tables.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/vocabulary.h"

typedef struct json_loader {
    lw_tokenizer *tokenizer;
    lw_vocabulary *vocabulary;
    const char *file;
    lw_json_tables tables;
    lw_json model;
    json_t *added;
    const char *unknown; /* the unknown token's name, or NULL */
    json_t *ids;         /* for that name and those of added tokens: the id in model.vocab, or null */
    bool byte_level;     /* whether the ByteLevel step has been seen */
} json_loader;

typedef lw_status (*step_fn)(json_loader *self, const lw_json *step, const char *type);

/* The object at `index` in the list called `name`. */
static lw_status list_item(lw_json *out, const json_t *list, size_t index, const char *file, const char *name)
{
    *out = (lw_json){json_array_get(list, index), file, name};
    if (!json_is_object(out->node)) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: item %zu of %s is not an object", file, index, name);
    }
    return LW_OK;
}

static lw_status refuse(const lw_json *json, const char *kind, const char *name)
{
    return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the %s \"%s\" is not supported", json->file, kind, name);
}

/* Refuses an object that sets `key` to anything that has an effect. `kind` says what that is a key of. */
static lw_status require_off(const lw_json *json, const char *key, const char *kind)
{
    const json_t *value = lw_json_find(json, key);
    bool off = !value || json_is_false(value) || (json_is_string(value) && json_string_length(value) == 0) ||
               (json_is_number(value) && json_number_value(value) == 0);
    return off ? LW_OK : refuse(json, kind, key);
}

static bool says(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

static bool seeks(const lw_json *step, const char *kind, const char *pattern)
{
    return says(lw_json_find(step, "pattern"), kind, pattern);
}

/* Visits a step, or the steps of a Sequence, which it keeps under `list`. */
/* NOLINTNEXTLINE(misc-no-recursion): the JSON parser bounds the depth */
static lw_status walk(json_loader *self, const lw_json *step, const char *list, step_fn visit)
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
        LW_TRY(list_item(&inner, steps, i, self->file, list));
        LW_TRY(walk(self, &inner, list, visit));
    }
    return LW_OK;
}

static lw_status read_steps(json_loader *self, const char *key, const char *list, step_fn visit)
{
    lw_json step;
    LW_TRY(lw_json_object(&step, &self->tables.root, key, LW_OPTIONAL));
    return step.node ? walk(self, &step, list, visit) : LW_OK;
}

static lw_status add_rule(json_loader *self, const char *pattern, bool literal)
{
    return lw_blame(lw_tokenizer_add_rule(self->tokenizer, pattern, literal), self->file);
}

static lw_status read_split(json_loader *self, const lw_json *step)
{
    if (self->tokenizer->normalizer.spacing.on && seeks(step, "String", " ") &&
        !json_is_true(lw_json_find(step, "invert"))) {
        return LW_OK; /* Gemma's: the normaliser has left no space to split at */
    }
    /* `invert` only swaps the names of matches and gaps, which Isolated treats alike. */
    const char *behavior = NULL;
    LW_TRY(lw_json_string(&behavior, NULL, step, "behavior", LW_REQUIRED));
    if (strcmp(behavior, "Isolated") != 0) {
        return refuse(step, "Split behavior", behavior);
    }
    lw_json pattern;
    LW_TRY(lw_json_object(&pattern, step, "pattern", LW_REQUIRED));
    bool literal = lw_json_find(&pattern, "String") != NULL;
    const char *text = NULL;
    LW_TRY(lw_json_string(&text, NULL, &pattern, literal ? "String" : "Regex", LW_REQUIRED));
    return add_rule(self, text, literal);
}

static lw_status read_metaspace(json_loader *self, const lw_json *step)
{
    lw_tokenizer *tokenizer = self->tokenizer;
    if (!says(step->node, "replacement", LW_SPACE_MARK) || tokenizer->metaspace.on ||
        tokenizer->rule_count > 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: \"Metaspace\" is supported only as the first pre-tokenizer, and with U+2581",
                       self->file);
    }
    bool add_prefix_space = true; /* old files have this in place of a scheme */
    bool split = true;
    const char *scheme = "always";
    LW_TRY(lw_json_bool(&add_prefix_space, step, "add_prefix_space", LW_OPTIONAL));
    LW_TRY(lw_json_bool(&split, step, "split", LW_OPTIONAL));
    LW_TRY(lw_json_string(&scheme, NULL, step, "prepend_scheme", LW_OPTIONAL));
    bool always = strcmp(scheme, "always") == 0;
    bool first = strcmp(scheme, "first") == 0;
    if (!always && !first && strcmp(scheme, "never") != 0) {
        return refuse(step, "prepend_scheme", scheme);
    }
    lw_dummy dummy = add_prefix_space && (always || first) ? LW_DUMMY_BEFORE_WORD : LW_DUMMY_NEVER;
    tokenizer->metaspace = (lw_spacing){true, dummy, always ? dummy : LW_DUMMY_NEVER};
    return split ? add_rule(self, LW_PATTERN_METASPACE, false) : LW_OK;
}

static lw_status read_pre_tokenizer(json_loader *self, const lw_json *step, const char *type)
{
    if (self->byte_level) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the pre-tokenizer \"%s\" is not supported after ByteLevel",
                       self->file, type);
    }
    if (strcmp(type, "Split") == 0) {
        return read_split(self, step);
    }
    if (strcmp(type, "Metaspace") == 0) {
        return read_metaspace(self, step);
    }
    if (strcmp(type, "Digits") == 0) {
        bool individual = false;
        LW_TRY(lw_json_bool(&individual, step, "individual_digits", LW_OPTIONAL));
        return add_rule(self, individual ? LW_PATTERN_DIGIT : LW_PATTERN_DIGITS, false);
    }
    if (strcmp(type, "ByteLevel") == 0) {
        self->byte_level = true;
        bool use_regex = true;
        LW_TRY(require_off(step, "add_prefix_space", "ByteLevel option"));
        LW_TRY(lw_json_bool(&use_regex, step, "use_regex", LW_OPTIONAL));
        return use_regex ? add_rule(self, LW_PATTERN_GPT2, false) : LW_OK;
    }
    return refuse(step, "pre-tokenizer", type);
}

static lw_status read_normalizer(json_loader *self, const lw_json *step, const char *type)
{
    lw_normalizer *normalizer = &self->tokenizer->normalizer;
    lw_spacing *spacing = &normalizer->spacing;
    bool replace = strcmp(type, "Replace") == 0;
    bool has_dummy = spacing->at_start != LW_DUMMY_NEVER;
    if (strcmp(type, "NFC") == 0) {
        normalizer->nfc = true;
    } else if (replace && seeks(step, "String", " ") && says(step->node, "content", LW_SPACE_MARK)) {
        spacing->on = true;
    } else if (strcmp(type, "Prepend") == 0 && says(step->node, "prepend", LW_SPACE_MARK) && !has_dummy) {
        spacing->at_start = spacing->after_token = LW_DUMMY_ALWAYS;
    } else if (replace && seeks(step, "Regex", "\\A" LW_SPACE_MARK) &&
               says(step->node, "content", LW_SPACE_MARK LW_SPACE_MARK) && spacing->on && !has_dummy) {
        /* This is how transformers adds the dummy space that Metaspace leaves out. */
        spacing->at_start = spacing->after_token = LW_DUMMY_BEFORE_SPACE;
    } else {
        return refuse(step, "normalizer", type);
    }
    return LW_OK;
}

/* Decoding undoes what the other steps did, so this only checks that the file means nothing else. */
static lw_status read_decoder(json_loader *self, const lw_json *step, const char *type)
{
    static const char *const types[] = {"Replace", "ByteFallback", "Fuse", "Strip", "Metaspace"};
    bool known = self->byte_level && strcmp(type, "ByteLevel") == 0;
    for (size_t i = 0; !self->byte_level && i < LW_COUNT(types); i++) {
        known = known || strcmp(type, types[i]) == 0;
    }
    return known ? LW_OK : refuse(step, "decoder", type);
}

/* The normaliser, the pre-tokenizer and the decoder, which together say how the vocabulary is spelled. */
static lw_status read_alphabet(lw_alphabet *alphabet, json_loader *self)
{
    const lw_tokenizer *tokenizer = self->tokenizer;
    const lw_spacing *spacing = &tokenizer->normalizer.spacing;
    LW_TRY(read_steps(self, "normalizer", "normalizers", read_normalizer));
    if (spacing->at_start != LW_DUMMY_NEVER && !spacing->on) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the normalizer \"Prepend\" is not supported without \"Replace\"", self->file);
    }
    LW_TRY(read_steps(self, "pre_tokenizer", "pretokenizers", read_pre_tokenizer));
    if (self->byte_level == (spacing->on || tokenizer->metaspace.on)) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: BPE is supported with either ByteLevel or U+2581 for spaces, but this has %s",
                       self->file, self->byte_level ? "both" : "neither");
    }
    *alphabet = self->byte_level ? LW_ALPHABET_BYTE_LEVEL : LW_ALPHABET_SENTENCEPIECE;
    return read_steps(self, "decoder", "decoders", read_decoder);
}

static lw_status read_post_processor(json_loader *self, const lw_json *step, const char *type)
{
    if (strcmp(type, "ByteLevel") == 0) {
        return LW_OK; /* it changes only offsets */
    }
    if (strcmp(type, "TemplateProcessing") != 0) {
        return refuse(step, "post-processor", type);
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

static lw_status read_model(json_loader *self)
{
    static const char *const options[] = {"dropout", "continuing_subword_prefix", "end_of_word_suffix"};
    const char *type = "BPE"; /* old files do not say */
    LW_TRY(lw_json_object(&self->model, &self->tables.root, "model", LW_REQUIRED));
    LW_TRY(lw_json_string(&type, NULL, &self->model, "type", LW_OPTIONAL));
    if (strcmp(type, "BPE") != 0) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED, "%s: the tokenizer model \"%s\" is not supported", self->file,
                       type);
    }
    for (size_t i = 0; i < LW_COUNT(options); i++) {
        LW_TRY(require_off(&self->model, options[i], "BPE option"));
    }
    /* The tree has both tables empty, but it can tell if they are missing. */
    lw_json vocab;
    json_t *merges = NULL;
    LW_TRY(lw_json_object(&vocab, &self->model, "vocab", LW_REQUIRED));
    LW_TRY(lw_json_array(&merges, &self->model, "merges", LW_REQUIRED));
    return lw_json_string(&self->unknown, NULL, &self->model, "unk_token", LW_OPTIONAL);
}

/* Takes the reference to `id`. */
static lw_status note_id(const json_loader *self, const char *name, json_t *id)
{
    return json_object_set_new_nocheck(self->ids, name, id) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory for its added tokens", self->file);
}

/* Notes the names to look out for in model.vocab, and raises `*size` to hold the added tokens. */
static lw_status survey_added(size_t *size, json_loader *self)
{
    LW_TRY(lw_json_array(&self->added, &self->tables.root, "added_tokens", LW_OPTIONAL));
    for (size_t i = 0; i < json_array_size(self->added); i++) {
        lw_json item;
        const char *name = NULL;
        int64_t id = 0;
        LW_TRY(list_item(&item, self->added, i, self->file, "added_tokens"));
        LW_TRY(lw_json_string(&name, NULL, &item, "content", LW_REQUIRED));
        LW_TRY(lw_json_integer(&id, &item, "id", LW_REQUIRED));
        if (id < 0 || id >= LW_MAX_TOKENS) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: the added token \"%.60s\" has no id from 0 to %d",
                           self->file, name, LW_MAX_TOKENS - 1);
        }
        *size = lw_max(*size, (size_t)id + 1);
        LW_TRY(note_id(self, name, json_null()));
    }
    return self->unknown ? note_id(self, self->unknown, json_null()) : LW_OK;
}

static lw_status read_tokens(json_loader *self, lw_alphabet alphabet)
{
    const lw_table *vocab = &self->tables.vocab;
    size_t size = 0;
    LW_TRY(survey_added(&size, self));
    for (size_t i = 0; i < vocab->count; i++) {
        size = lw_max(size, (size_t)vocab->rows[i].value + 1);
    }
    LW_TRY(lw_blame(lw_vocabulary_init(self->vocabulary, alphabet, size, self->tables.merges.count),
                    self->file));
    for (size_t i = 0; i < vocab->count; i++) {
        lw_string spelling = lw_table_text(&self->tables, &vocab->rows[i]);
        lw_token token = vocab->rows[i].value;
        LW_TRY(lw_blame(lw_vocabulary_set(self->vocabulary, token, spelling, false), self->file));
        if (json_object_get(self->ids, spelling.text) && strlen(spelling.text) == spelling.length) {
            LW_TRY(note_id(self, spelling.text, json_integer(token)));
        }
    }
    bool byte_fallback = false;
    LW_TRY(lw_json_bool(&byte_fallback, &self->model, "byte_fallback", LW_OPTIONAL));
    lw_vocabulary_index(self->vocabulary, byte_fallback);
    return LW_OK;
}

lw_status lw_read_added_options(lw_added *added, bool *special, const lw_json *item)
{
    LW_TRY(require_off(item, "single_word", "added-token option"));
    LW_TRY(lw_json_bool(&added->strips_left, item, "lstrip", LW_OPTIONAL));
    LW_TRY(lw_json_bool(&added->strips_right, item, "rstrip", LW_OPTIONAL));
    return lw_json_bool(special, item, "special", LW_OPTIONAL);
}

/* `tokenizers` numbers added tokens itself: one keeps its id in the vocabulary, or takes `*next`. */
static lw_status place_added(const json_loader *self, lw_token token, lw_string content, int64_t *next)
{
    const json_t *known = json_object_get(self->ids, content.text);
    int64_t expected = json_is_integer(known) ? json_integer_value(known) : *next;
    if (token != expected) {
        return LW_FAIL(LW_ERROR_FORMAT,
                       "the added token \"%.60s\" has the id %d, where its place gives %" PRId64,
                       content.text, token, expected);
    }
    *next = token >= *next ? token + 1 : *next;
    LW_TRY(lw_added_check(token, content));
    return json_is_integer(known) ? LW_OK : lw_vocabulary_set(self->vocabulary, token, content, true);
}

static lw_status read_added(json_loader *self, const lw_json *item, int64_t *next)
{
    lw_added added = {.token = (lw_token)json_integer_value(lw_json_find(item, "id"))};
    lw_string content = {NULL, 0};
    bool special = false;
    LW_TRY(lw_json_string(&content.text, &content.length, item, "content", LW_REQUIRED));
    LW_TRY(lw_read_added_options(&added, &special, item));
    bool normalized = !special;
    LW_TRY(lw_json_bool(&normalized, item, "normalized", LW_OPTIONAL));

    LW_TRY(lw_blame(place_added(self, added.token, content, next), self->file));
    if (special || lw_is_marker(content)) {
        lw_vocabulary_mark(self->vocabulary, added.token, LW_TOKEN_SPECIAL);
    }
    char room[LW_MAX_ADDED_BYTES];
    if (normalized) {
        LW_TRY(lw_blame(lw_normalize(&content, room, &self->tokenizer->normalizer), self->file));
    }
    added.text = content.text;
    added.length = content.length;
    return lw_vocabulary_add(self->vocabulary, added, normalized ? LW_ADDED_NORMALIZED : LW_ADDED_RAW);
}

static lw_status read_merge(const json_loader *self, const lw_table_row *row)
{
    lw_string text = lw_table_text(&self->tables, row);
    if (row->value == LW_MERGE_LINE) {
        bool comment = strncmp(text.text, "#version", strlen("#version")) == 0;
        return comment ? LW_OK : lw_vocabulary_merge_line(self->vocabulary, text);
    }
    size_t middle = (size_t)row->value;
    return lw_vocabulary_merge(self->vocabulary, (lw_string){text.text, middle},
                               (lw_string){text.text + middle, text.length - middle});
}

static lw_status read_unknown(const json_loader *self)
{
    const json_t *id = self->unknown ? json_object_get(self->ids, self->unknown) : NULL;
    if (json_is_integer(id)) {
        self->vocabulary->unknown = (lw_token)json_integer_value(id);
    }
    /* It matters only if some byte needs it. */
    for (size_t byte = 0; json_is_null(id) && byte < LW_COUNT(self->vocabulary->byte_tokens); byte++) {
        if (self->vocabulary->byte_tokens[byte] == LW_NO_TOKEN) {
            return LW_FAIL(LW_ERROR_FORMAT, "%s: unk_token \"%.60s\" is not in the vocabulary", self->file,
                           self->unknown);
        }
    }
    return lw_json_bool(&self->vocabulary->fuse_unknown, &self->model, "fuse_unk", LW_OPTIONAL);
}

static lw_status read_file(json_loader *self)
{
    lw_alphabet alphabet = LW_ALPHABET_BYTE_LEVEL;
    LW_TRY(lw_json_tables_load(&self->tables, self->file));
    LW_TRY(read_model(self));
    LW_TRY(read_alphabet(&alphabet, self));
    LW_TRY(read_tokens(self, alphabet));

    int64_t next = (int64_t)self->tables.vocab.count;
    for (size_t i = 0; i < json_array_size(self->added); i++) {
        lw_json item = {json_array_get(self->added, i), self->file, "added_tokens"};
        LW_TRY(read_added(self, &item, &next));
    }
    for (size_t i = 0; i < self->tables.merges.count; i++) {
        LW_TRY(lw_blame(read_merge(self, &self->tables.merges.rows[i]), self->file));
    }
    LW_TRY(lw_json_bool(&self->vocabulary->ignore_merges, &self->model, "ignore_merges", LW_OPTIONAL));
    LW_TRY(read_unknown(self));
    LW_TRY(lw_blame(lw_vocabulary_check_merges(self->vocabulary), self->file));
    return read_steps(self, "post_processor", "processors", read_post_processor);
}

lw_status lw_tokenizer_read_json(lw_tokenizer *tokenizer, const char *path)
{
    json_loader self = {
        .tokenizer = tokenizer, .vocabulary = &tokenizer->vocabulary, .file = path, .ids = json_object()};
    lw_status status = read_file(&self);
    json_decref(self.ids);
    lw_json_tables_free(&self.tables);
    return status;
}
