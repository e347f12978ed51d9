#include "text/json_steps.h"

#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

typedef struct loader {
    lw_tokenizer *tokenizer;
    const char *file;
    bool byte_level; /* whether the ByteLevel step has been seen */
} loader;

typedef lw_status (*step_fn)(loader *self, const lw_json *step, const char *type);

lw_status lw_json_item(lw_json *out, const json_t *list, size_t index, const char *file, const char *name)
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

lw_status lw_require_off(const lw_json *json, const char *key, const char *kind)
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
        LW_TRY(lw_json_item(&inner, steps, i, self->file, list));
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

static lw_status read_metaspace(loader *self, const lw_json *step)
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

static lw_status read_pre_tokenizer(loader *self, const lw_json *step, const char *type)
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
        LW_TRY(lw_require_off(step, "add_prefix_space", "ByteLevel option"));
        LW_TRY(lw_json_bool(&use_regex, step, "use_regex", LW_OPTIONAL));
        return use_regex ? add_rule(self, LW_PATTERN_GPT2, false) : LW_OK;
    }
    return refuse(step, "pre-tokenizer", type);
}

static lw_status read_normalizer(loader *self, const lw_json *step, const char *type)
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
static lw_status read_decoder(loader *self, const lw_json *step, const char *type)
{
    static const char *const types[] = {"Replace", "ByteFallback", "Fuse", "Strip", "Metaspace"};
    bool known = self->byte_level && strcmp(type, "ByteLevel") == 0;
    for (size_t i = 0; !self->byte_level && i < LW_COUNT(types); i++) {
        known = known || strcmp(type, types[i]) == 0;
    }
    return known ? LW_OK : refuse(step, "decoder", type);
}

lw_status lw_read_json_steps(lw_alphabet *alphabet, lw_tokenizer *tokenizer, const lw_json *root)
{
    loader self = {tokenizer, root->file, false};
    const lw_spacing *spacing = &tokenizer->normalizer.spacing;
    LW_TRY(read_steps(&self, root, "normalizer", "normalizers", read_normalizer));
    if (spacing->at_start != LW_DUMMY_NEVER && !spacing->on) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: the normalizer \"Prepend\" is not supported without \"Replace\"", self.file);
    }
    LW_TRY(read_steps(&self, root, "pre_tokenizer", "pretokenizers", read_pre_tokenizer));
    if (self.byte_level == (spacing->on || tokenizer->metaspace.on)) {
        return LW_FAIL(LW_ERROR_UNSUPPORTED,
                       "%s: BPE is supported with either ByteLevel or U+2581 for spaces, but this has %s",
                       self.file, self.byte_level ? "both" : "neither");
    }
    *alphabet = self.byte_level ? LW_ALPHABET_BYTE_LEVEL : LW_ALPHABET_SENTENCEPIECE;
    return read_steps(&self, root, "decoder", "decoders", read_decoder);
}

static lw_status read_post_processor(loader *self, const lw_json *step, const char *type)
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
    if (!json_is_integer(id) || !lw_vocabulary_holds(&self->tokenizer->vocabulary, json_integer_value(id))) {
        return LW_FAIL(LW_ERROR_FORMAT, "%s: the post-processor's token \"%s\" is not in the vocabulary",
                       self->file, name);
    }
    self->tokenizer->bos = (lw_token)json_integer_value(id);
    return LW_OK;
}

lw_status lw_read_json_bos(lw_tokenizer *tokenizer, const lw_json *root)
{
    loader self = {tokenizer, root->file, false};
    return read_steps(&self, root, "post_processor", "processors", read_post_processor);
}
