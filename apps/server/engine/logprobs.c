#include "server/engine/logprobs.h"

#include <math.h>

#include "base/error.h"
#include "base/numbers.h"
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

static json_t *describe(const lw_tokenizer *tokenizer, lw_token token, json_t *logprob)
{
    lw_string bytes = lw_vocabulary_bytes(&tokenizer->vocabulary, token);
    json_t *numbers = json_array();
    for (size_t i = 0; i < bytes.length; i++) {
        numbers = lw_json_append(numbers, json_integer((uint8_t)bytes.text[i]));
    }
    return json_pack("[oo]", numbers, logprob);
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

static json_t *list_pairs(const server_request *request, const lw_tokenizer *tokenizer, lw_token token,
                          const float *logits)
{
    if (!logits) {
        return lw_json_append(json_array(), describe(tokenizer, token, json_null()));
    }
    lw_token likeliest[SERVER_MOST_ALTERNATIVES];
    size_t found = find_likeliest(likeliest, request->alternatives, logits, request->vocabulary);
    double total = 0;
    for (size_t i = 0; i < request->vocabulary; i++) {
        total += expf(logits[i] - logits[likeliest[0]]);
    }
    double scale = logits[likeliest[0]] + log(total);

    json_t *pairs =
        lw_json_append(json_array(), describe(tokenizer, token, json_real(logits[token] - scale)));
    for (size_t i = 0; i < found && i < request->alternatives; i++) {
        pairs =
            lw_json_append(pairs, describe(tokenizer, likeliest[i], json_real(logits[likeliest[i]] - scale)));
    }
    return pairs;
}

lw_status server_scores_add(server_scores *scores, lw_token token, const float *logits)
{
    scores->tokens = lw_json_append(scores->tokens ? scores->tokens : json_array(),
                                    list_pairs(scores->request, scores->tokenizer, token, logits));
    return scores->tokens ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the log probabilities");
}

/* Takes over the pairs. A token of the prompt has an offset of -1. */
static lw_status hold(server_logprobs *logprobs, lw_token token, json_t *pairs, json_int_t offset)
{
    json_t *held = json_pack("[I[Io]]", offset, (json_int_t)logprobs->characters, pairs);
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

lw_status server_logprobs_echo(server_logprobs *logprobs, const server_scores *scores, const lw_token *tokens)
{
    logprobs->characters = 0;
    lw_decoder_finish(&(const char *){NULL}, &(size_t){0}, logprobs->decoder);
    for (size_t i = 0; i < json_array_size(scores->tokens); i++) {
        LW_TRY(hold(logprobs, tokens[i], json_incref(json_array_get(scores->tokens, i)), -1));
    }
    logprobs->bytes = 0;
    return LW_OK;
}

lw_status server_logprobs_add(server_logprobs *logprobs, lw_token token, const float *logits)
{
    return hold(logprobs, token, list_pairs(logprobs->request, logprobs->tokenizer, token, logits),
                (json_int_t)logprobs->bytes);
}

lw_status server_logprobs_release(json_t **out, server_logprobs *logprobs, size_t before)
{
    json_t *held = logprobs->held;
    *out = json_array();
    size_t count = 0;
    while (count < json_array_size(held) &&
           json_integer_value(json_array_get(json_array_get(held, count), 0)) <
               (json_int_t)lw_min(before, INT64_MAX)) {
        *out = lw_json_append(*out, json_incref(json_array_get(json_array_get(held, count++), 1)));
    }
    for (; count > 0; count--) {
        (void)json_array_remove(held, count - 1);
    }
    return *out ? LW_OK : LW_FAIL(LW_ERROR_MEMORY, "not enough memory for the log probabilities");
}
