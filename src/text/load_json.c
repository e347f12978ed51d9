/* tokenizer.json, as the `tokenizers` library writes it. A setting that would change the ids is either
 * carried out or refused. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "text/json_steps.h"
#include "text/json_tables.h"
#include "text/markers.h"

typedef struct loader {
    lw_tokenizer *tokenizer;
    lw_vocabulary *vocabulary;
    const char *file;
    lw_json_tables tables;
    lw_json model;
    json_t *added;
    const char *unknown; /* the unknown token's name, or NULL */
    json_t *ids;         /* for that name and those of added tokens: the id in model.vocab, or null */
} loader;

static lw_status read_model(loader *self)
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
        LW_TRY(lw_require_off(&self->model, options[i], "BPE option"));
    }
    /* The tree has both tables empty, but it can tell if they are missing. */
    lw_json vocab;
    json_t *merges = NULL;
    LW_TRY(lw_json_object(&vocab, &self->model, "vocab", LW_REQUIRED));
    LW_TRY(lw_json_array(&merges, &self->model, "merges", LW_REQUIRED));
    return lw_json_string(&self->unknown, NULL, &self->model, "unk_token", LW_OPTIONAL);
}

/* Takes the reference to `id`. */
static lw_status note_id(const loader *self, const char *name, json_t *id)
{
    return json_object_set_new_nocheck(self->ids, name, id) == 0
               ? LW_OK
               : LW_FAIL(LW_ERROR_MEMORY, "%s: not enough memory for its added tokens", self->file);
}

/* Notes the names to look out for in model.vocab, and raises `*size` to hold the added tokens. */
static lw_status survey_added(size_t *size, loader *self)
{
    LW_TRY(lw_json_array(&self->added, &self->tables.root, "added_tokens", LW_OPTIONAL));
    for (size_t i = 0; i < json_array_size(self->added); i++) {
        lw_json item;
        const char *name = NULL;
        int64_t id = 0;
        LW_TRY(lw_json_item(&item, self->added, i, self->file, "added_tokens"));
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

static lw_status read_tokens(loader *self, lw_alphabet alphabet)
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
    LW_TRY(lw_require_off(item, "single_word", "added-token option"));
    LW_TRY(lw_json_bool(&added->strips_left, item, "lstrip", LW_OPTIONAL));
    LW_TRY(lw_json_bool(&added->strips_right, item, "rstrip", LW_OPTIONAL));
    return lw_json_bool(special, item, "special", LW_OPTIONAL);
}

/* `tokenizers` numbers added tokens itself: one keeps its id in the vocabulary, or takes `*next`. */
static lw_status place_added(const loader *self, lw_token token, lw_string content, int64_t *next)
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

static lw_status read_added(loader *self, const lw_json *item, int64_t *next)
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

static lw_status read_merge(const loader *self, const lw_table_row *row)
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

static lw_status read_unknown(const loader *self)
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

static lw_status read_file(loader *self)
{
    lw_alphabet alphabet = LW_ALPHABET_BYTE_LEVEL;
    LW_TRY(lw_json_tables_load(&self->tables, self->file));
    LW_TRY(read_model(self));
    LW_TRY(lw_read_json_steps(&alphabet, self->tokenizer, &self->tables.root));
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
    return lw_read_json_bos(self->tokenizer, &self->tables.root);
}

lw_status lw_tokenizer_read_json(lw_tokenizer *tokenizer, const char *path)
{
    loader self = {
        .tokenizer = tokenizer, .vocabulary = &tokenizer->vocabulary, .file = path, .ids = json_object()};
    lw_status status = read_file(&self);
    json_decref(self.ids);
    lw_json_tables_free(&self.tables);
    return status;
}
