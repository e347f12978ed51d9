#include "tokenizer/tokens.h"

#include <string.h>

#include "base/array.h"
#include "base/error.h"

lw_status lw_token_list_add(void *list, const lw_token *tokens, size_t count)
{
    lw_token_list *self = list;
    LW_TRY(LW_RESERVE(self->items, self->capacity, self->count + count));
    memcpy(self->items + self->count, tokens, count * sizeof *tokens);
    self->count += count;
    return LW_OK;
}

lw_status lw_token_count_add(void *sum, const lw_token *tokens, size_t count)
{
    (void)tokens;
    *(size_t *)sum += count;
    return LW_OK;
}

/* Frees the encoder. `status` is that of what came before. */
static lw_status encode_last(lw_status status, lw_encoder *encoder, const char *text, size_t length,
                             lw_span_kind kind)
{
    status = status == LW_OK ? lw_encoder_write(encoder, text, length, kind) : status;
    status = status == LW_OK ? lw_encoder_finish(encoder) : status;
    lw_encoder_free(encoder);
    return status;
}

lw_status lw_encode_whole(const lw_tokenizer *tokenizer, const char *text, size_t length, lw_span_kind kind,
                          lw_tokens_fn on_tokens, void *user)
{
    lw_encoder *encoder = NULL;
    LW_TRY(lw_encoder_create(&encoder, tokenizer, on_tokens, user));
    return encode_last(LW_OK, encoder, text, length, kind);
}

lw_status lw_encode_sequel(const lw_tokenizer *tokenizer, const char *text, size_t length,
                           lw_tokens_fn on_tokens, void *user)
{
    lw_encoder *encoder = NULL;
    LW_TRY(lw_encoder_create(&encoder, tokenizer, on_tokens, user));
    return encode_last(lw_encoder_flush(encoder), encoder, text, length, LW_SPAN_TEXT);
}
