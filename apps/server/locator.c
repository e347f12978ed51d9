#include "server/locator.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "tokenizer/tokenizer.h"

static lw_string spelling(const server_locator *locator, lw_token token)
{
    return lw_vocabulary_bytes(&locator->tokenizer->vocabulary, token);
}

static lw_status measure_tokens(void *user, const lw_token *tokens, size_t count)
{
    server_locator *locator = user;
    for (size_t i = 0; i < count; i++) {
        locator->here.bytes += spelling(locator, tokens[i]).length;
    }
    locator->here.tokens += count;
    return lw_meter_take(locator->script->meter, 0);
}

lw_status server_locator_open(server_locator *out, const lw_tokenizer *tokenizer, server_script *script)
{
    *out = (server_locator){.tokenizer = tokenizer, .script = script};
    LW_TRY(lw_encoder_create(&out->whole, tokenizer, server_script_take, script));
    return lw_encoder_create(&out->cut, tokenizer, measure_tokens, out);
}

void server_locator_close(server_locator *locator)
{
    lw_encoder_free(locator->whole);
    lw_encoder_free(locator->cut);
    free(locator->places);
    lw_meter_give_back(locator->script ? locator->script->meter : NULL,
                       locator->count * sizeof *locator->places);
}

lw_status server_locator_write(server_locator *locator, const char *text, size_t length, lw_span_kind kind)
{
    locator->has_text = locator->has_text || length > 0;
    LW_TRY(lw_encoder_write(locator->whole, text, length, kind));
    return lw_encoder_write(locator->cut, text, length, kind);
}

lw_status server_locator_add(size_t *index, server_locator *locator)
{
    LW_TRY(LW_RESERVE(locator->places, locator->capacity, locator->count + 1));
    if (locator->has_text) { /* a flush before any would cost the text its dummy space */
        LW_TRY(lw_encoder_flush(locator->cut));
    }
    LW_TRY(lw_meter_take(locator->script->meter, sizeof *locator->places));
    *index = locator->count++;
    locator->places[*index] = locator->here;
    return LW_OK;
}

lw_status server_locator_finish(server_locator *locator)
{
    LW_TRY(lw_encoder_finish(locator->whole));
    const server_script *script = locator->script;
    size_t position = 0;
    size_t bytes = 0; /* before that position */
    for (size_t p = 0; p < locator->count; p++) {
        server_place *place = &locator->places[p];
        lw_string token = {"", 0};
        for (; position < script->count; position++, bytes += token.length) {
            token = spelling(locator, script->tokens[position]);
            if (bytes + token.length > place->bytes) {
                break;
            }
        }
        place->position = position;
        size_t before = place->bytes - bytes;
        if (position < script->count && memchr(token.text, '\n', before)) {
            place->position++;
            for (size_t i = before; i < token.length; i++) {
                place->newlines += token.text[i] == '\n';
            }
        }
    }
    return LW_OK;
}
