#include "tokenizer/toy.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "support/unit.h"
#include "tokenizer/tokenizer.h"

json_t *toy_parse(const char *text)
{
    char *copy = strdup(text);
    assert_non_null(copy);
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    json_t *json = json_loads(copy, JSON_DECODE_ANY, NULL);
    free(copy);
    assert_non_null(json);
    return json;
}

static json_t *byte_tokens(void)
{
    json_t *vocab = json_object();
    uint32_t spare = 0x100;
    for (uint32_t byte = 0; byte < 256; byte++) {
        bool printable = (byte >= '!' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
        char spelling[LW_UTF8_MAX_BYTES + 1] = {0};
        lw_utf8_put(spelling, printable ? byte : spare++);
        json_object_set_new(vocab, spelling, json_integer(byte));
    }
    return vocab;
}

static void add_merge(json_t *vocab, json_t *merges, const char *line)
{
    char spelled[128] = {0};
    char joined[128] = {0};
    for (const char *at = line; *at != '\0'; at++) {
        const char letter[] = {*at, '\0'};
        const char *spelling = *at == '_' ? "\u0120" : letter;
        memcpy(strchr(spelled, '\0'), spelling, strlen(spelling) + 1);
        if (*at != ' ') {
            memcpy(strchr(joined, '\0'), spelling, strlen(spelling) + 1);
        }
    }
    json_array_append_new(merges, json_string(spelled));
    if (!json_object_get(vocab, joined)) {
        json_object_set_new(vocab, joined, json_integer((json_int_t)json_object_size(vocab)));
    }
}

json_t *toy_json(const char *merges)
{
    json_t *vocab = byte_tokens();
    json_t *spelled = json_array();
    json_t *lines = toy_parse(merges);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        add_merge(vocab, spelled, json_string_value(json_array_get(lines, i)));
    }
    json_decref(lines);
    return json_pack("{s:[], s:{s:s}, s:{s:s, s:o, s:o}}", "added_tokens", "pre_tokenizer", "type",
                     "ByteLevel", "model", "type", "BPE", "vocab", vocab, "merges", spelled);
}

json_t *toy_add(json_t *toy, const char *content, bool special)
{
    json_t *added = json_object_get(toy, "added_tokens");
    const json_t *vocab = json_object_get(json_object_get(toy, "model"), "vocab");
    const json_t *known = json_object_get(vocab, content);
    json_int_t id =
        known ? json_integer_value(known) : (json_int_t)(json_object_size(vocab) + json_array_size(added));
    json_t *entry = json_pack("{s:I, s:s, s:b, s:b}", "id", id, "content", content, "special", special,
                              "normalized", false);
    json_array_append_new(added, entry);
    return entry;
}

void toy_set(json_t *toy, const char *key, const char *value)
{
    json_object_set_new(toy, key, toy_parse(value));
}

void toy_set_model(json_t *toy, const char *key, const char *value)
{
    toy_set(json_object_get(toy, "model"), key, value);
}

void toy_split(json_t *toy, const char *pattern)
{
    json_object_set_new(toy, "pre_tokenizer",
                        json_pack("{s:s, s:[{s:s, s:s, s:{s:s}}, {s:s, s:b}]}", "type", "Sequence",
                                  "pretokenizers", "type", "Split", "behavior", "Isolated", "pattern",
                                  "Regex", pattern, "type", "ByteLevel", "use_regex", false));
}

lw_status toy_try_load(lw_tokenizer **out, json_t *toy, const char *folder)
{
    test_write_json(folder, "tokenizer.json", toy);
    return lw_tokenizer_load(out, folder);
}

lw_tokenizer *toy_load(json_t *toy, const char *folder)
{
    lw_tokenizer *tokenizer = NULL;
    assert_ok(toy_try_load(&tokenizer, toy, folder));
    return tokenizer;
}

lw_status toy_collect(void *user, const lw_token *tokens, size_t count)
{
    toy_tokens *all = user;
    if (all->count + count > all->capacity) {
        all->capacity = 2 * (all->count + count);
        lw_token *ids = reallocarray(all->ids, all->capacity, sizeof *ids);
        if (!ids) {
            return LW_ERROR_MEMORY;
        }
        all->ids = ids;
    }
    memcpy(all->ids + all->count, tokens, count * sizeof *tokens);
    all->count += count;
    return LW_OK;
}

toy_tokens toy_encode(const lw_tokenizer *tokenizer, const char *text, size_t length, lw_span_kind kind,
                      size_t most)
{
    toy_tokens tokens = {0};
    lw_encoder *encoder = NULL;
    assert_ok(lw_encoder_create(&encoder, tokenizer, toy_collect, &tokens));
    uint64_t seed = most;
    for (size_t at = 0; at < length;) {
        size_t bytes = most > 0 ? lw_min(length - at, 1 + lw_random_next(&seed) % most) : length;
        assert_ok(lw_encoder_write(encoder, text + at, bytes, kind));
        at += bytes;
    }
    assert_ok(lw_encoder_finish(encoder));
    lw_encoder_free(encoder);
    return tokens;
}

void toy_assert_tokens(const lw_tokenizer *tokenizer, toy_tokens tokens, const char *expected)
{
    char shown[1024] = {0};
    for (size_t i = 0; i < tokens.count; i++) {
        size_t used = strlen(shown);
        lw_string bytes = lw_vocabulary_bytes(&tokenizer->vocabulary, tokens.ids[i]);
        if (lw_vocabulary_is(&tokenizer->vocabulary, tokens.ids[i], LW_TOKEN_SPECIAL)) {
            (void)snprintf(shown + used, sizeof shown - used, "{%d}|", tokens.ids[i]);
        } else {
            (void)snprintf(shown + used, sizeof shown - used, "%.*s|", (int)bytes.length, bytes.text);
        }
    }
    assert_string_equal(shown, expected);
}

void toy_assert_text(const lw_tokenizer *tokenizer, const char *text, lw_span_kind kind, const char *expected)
{
    for (size_t most = 0; most < 2; most++) {
        toy_tokens tokens = toy_encode(tokenizer, text, strlen(text), kind, most);
        toy_assert_tokens(tokenizer, tokens, expected);
        free(tokens.ids);
    }
}
