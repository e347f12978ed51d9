#include "server/logprobs.h"

#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "base/utf8.h"
#include "common/json_parts.h"
#include "tokenizer/tokenizer.h"

static size_t count_characters(const char *text, size_t length)
{
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        count += ((uint8_t)text[i] & 0xC0U) != 0x80U;
    }
    return count;
}

lw_status server_logprobs_open(server_logprobs *out, const server_request *request,
                               const lw_tokenizer *tokenizer, const lw_chat_part *prompt)
{
    *out = (server_logprobs){request, tokenizer, .held = json_array()};
    out->characters = prompt && prompt->text ? count_characters(prompt->text, prompt->length) : 0;
    LW_TRY(lw_decoder_create(&out->decoder, tokenizer));
    if (!request->is_chat) {
        lw_decoder_continue(out->decoder);
    }
    return LW_OK;
}

void server_logprobs_close(server_logprobs *logprobs)
{
    lw_decoder_free(logprobs->decoder);
    json_decref(logprobs->held);
}

/* As OpenAI names a token: by its text or, if that is not whole characters, as "bytes:\xe2\x80". */
static json_t *name_token(lw_string bytes)
{
    if (lw_utf8_is_valid(bytes.text, bytes.length) && !memchr(bytes.text, '\0', bytes.length)) {
        return json_stringn(bytes.text, bytes.length);
    }
    char name[8 + 4 * LW_MAX_TOKEN_BYTES] = "bytes:";
    for (size_t i = 0, at = strlen(name); i < bytes.length; i++, at += 4) {
        (void)snprintf(name + at, sizeof name - at, "\\x%02x", (uint8_t)bytes.text[i]);
    }
    return json_string(name);
}

static json_t *describe(const server_logprobs *logprobs, lw_token token, double logprob)
{
    lw_string bytes = lw_vocabulary_bytes(&logprobs->tokenizer->vocabulary, token);
    json_t *numbers = json_array();
    for (size_t i = 0; i < bytes.length; i++) {
        numbers = lw_json_append(numbers, json_integer((uint8_t)bytes.text[i]));
    }
    return json_pack("{so sf so}", "token", name_token(bytes), "logprob", logprob, "bytes", numbers);
}

/* Lists at least one token, the likeliest first. */
static size_t find_likeliest(lw_token *out, size_t wanted, const float *logits, size_t count)
{
    size_t found = 1;
    out[0] = 0;
    for (size_t token = 1; token < count; token++) {
        if (found < wanted || logits[token] > logits[out[found - 1]]) {
            found += found < wanted;
            size_t at = found - 1;
            for (; at > 0 && logits[token] > logits[out[at - 1]]; at--) {
                out[at] = out[at - 1];
            }
            out[at] = (lw_token)token;
        }
    }
    return found;
}

lw_status server_logprobs_add(server_logprobs *logprobs, lw_token token, const float *logits)
{
    const server_request *request = logprobs->request;
    lw_token likeliest[SERVER_MOST_ALTERNATIVES];
    size_t found = find_likeliest(likeliest, request->alternatives, logits, request->vocabulary);
    double total = 0;
    for (size_t i = 0; i < request->vocabulary; i++) {
        total += expf(logits[i] - logits[likeliest[0]]);
    }
    double scale = logits[likeliest[0]] + log(total);

    json_t *alternatives = json_array();
    for (size_t i = 0; i < found && i < request->alternatives; i++) {
        alternatives =
            lw_json_append(alternatives, describe(logprobs, likeliest[i], logits[likeliest[i]] - scale));
    }
    json_t *entry =
        lw_json_set(describe(logprobs, token, logits[token] - scale), "top_logprobs", alternatives);
    json_t *triple = json_pack("[IIo]", (json_int_t)logprobs->bytes, (json_int_t)logprobs->characters, entry);
    if (json_array_append_new(logprobs->held, triple) != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the log probabilities");
    }

    const char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_decoder_push(&text, &length, logprobs->decoder, token));
    logprobs->bytes += length;
    logprobs->characters += count_characters(text, length);
    return LW_OK;
}

static json_t *field(const json_t *entry, const char *key)
{
    return json_incref(json_object_get(entry, key));
}

static json_t *add_alternative(json_t *map, const json_t *entry)
{
    const char *name = json_string_value(json_object_get(entry, "token"));
    return json_object_get(map, name) ? map : lw_json_set(map, name, field(entry, "logprob"));
}

/* /v1/completions has a list for each field, and always has the chosen token among the alternatives. */
static json_t *in_columns(const json_t *triples, size_t count)
{
    json_t *tokens = json_array();
    json_t *values = json_array();
    json_t *maps = json_array();
    json_t *offsets = json_array();
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(json_array_get(triples, i), 2);
        const json_t *alternatives = json_object_get(entry, "top_logprobs");
        json_t *map = json_object();
        for (size_t k = 0; k < json_array_size(alternatives); k++) {
            map = add_alternative(map, json_array_get(alternatives, k));
        }
        tokens = lw_json_append(tokens, field(entry, "token"));
        values = lw_json_append(values, field(entry, "logprob"));
        maps = lw_json_append(maps, add_alternative(map, entry));
        offsets = lw_json_append(offsets, json_incref(json_array_get(json_array_get(triples, i), 1)));
    }
    return json_pack("{so so so so}", "tokens", tokens, "token_logprobs", values, "top_logprobs", maps,
                     "text_offset", offsets);
}

static json_t *in_rows(const json_t *triples, size_t count)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < count; i++) {
        entries = lw_json_append(entries, json_incref(json_array_get(json_array_get(triples, i), 2)));
    }
    return json_pack("{so sn}", "content", entries, "refusal");
}

json_t *server_logprobs_release(server_logprobs *logprobs, size_t before)
{
    json_t *held = logprobs->held;
    size_t count = 0;
    while (count < json_array_size(held) &&
           (size_t)json_integer_value(json_array_get(json_array_get(held, count), 0)) < before) {
        count++;
    }
    json_t *released = logprobs->request->is_chat ? in_rows(held, count) : in_columns(held, count);
    for (; count > 0; count--) {
        (void)json_array_remove(held, count - 1);
    }
    return released;
}
