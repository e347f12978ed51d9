#include "server/engine/logprobs.h"

#include <math.h>

#include "base/error.h"
#include "formats/json_text.h"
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
    if (prompt) {
        lw_decoder_continue(out->decoder);
    }
    return LW_OK;
}

void server_logprobs_close(server_logprobs *logprobs)
{
    lw_decoder_free(logprobs->decoder);
    json_decref(logprobs->held);
}

static json_t *describe(const server_logprobs *logprobs, lw_token token, double logprob)
{
    lw_string bytes = lw_vocabulary_bytes(&logprobs->tokenizer->vocabulary, token);
    json_t *numbers = json_array();
    for (size_t i = 0; i < bytes.length; i++) {
        numbers = lw_json_append(numbers, json_integer((uint8_t)bytes.text[i]));
    }
    return json_pack("[of]", numbers, logprob);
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

    json_t *pairs = lw_json_append(json_array(), describe(logprobs, token, logits[token] - scale));
    for (size_t i = 0; i < found && i < request->alternatives; i++) {
        pairs = lw_json_append(pairs, describe(logprobs, likeliest[i], logits[likeliest[i]] - scale));
    }
    json_t *held = json_pack("[I[Io]]", (json_int_t)logprobs->bytes, (json_int_t)logprobs->characters, pairs);
    if (json_array_append_new(logprobs->held, held) != 0) {
        return LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the log probabilities");
    }

    const char *text = NULL;
    size_t length = 0;
    LW_TRY(lw_decoder_push(&text, &length, logprobs->decoder, token));
    logprobs->bytes += length;
    logprobs->characters += count_characters(text, length);
    return LW_OK;
}

lw_status server_logprobs_release(json_t **out, server_logprobs *logprobs, size_t before)
{
    json_t *held = logprobs->held;
    *out = json_array();
    size_t count = 0;
    while (count < json_array_size(held) &&
           (size_t)json_integer_value(json_array_get(json_array_get(held, count), 0)) < before) {
        *out = lw_json_append(*out, json_incref(json_array_get(json_array_get(held, count++), 1)));
    }
    for (; count > 0; count--) {
        (void)json_array_remove(held, count - 1);
    }
    return *out ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the log probabilities");
}
