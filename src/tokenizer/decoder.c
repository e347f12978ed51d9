#include <longwave/text.h>

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "tokenizer/tokenizer.h"

struct lw_decoder {
    const lw_vocabulary *vocabulary;
    bool has_dummy; /* whether the encoder puts a space before a text */
    bool at_start;
    lw_utf8_repair repair;
    char piece[LW_UTF8_REPAIRED_BYTES(LW_MAX_TOKEN_BYTES)];
};

lw_status lw_decoder_create(lw_decoder **out, const lw_tokenizer *tokenizer)
{
    *out = NULL;
    if (!tokenizer) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "a decoder needs a tokenizer");
    }
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    (*out)->vocabulary = &tokenizer->vocabulary;
    (*out)->has_dummy = tokenizer->normalizer.spacing.at_start != LW_DUMMY_NEVER ||
                        tokenizer->metaspace.at_start != LW_DUMMY_NEVER;
    (*out)->at_start = true;
    return LW_OK;
}

void lw_decoder_free(lw_decoder *decoder)
{
    free(decoder);
}

void lw_decoder_continue(lw_decoder *decoder)
{
    decoder->at_start = false;
}

lw_string lw_decoder_peek(const lw_decoder *decoder, lw_token token)
{
    lw_string bytes = lw_vocabulary_bytes(decoder->vocabulary, token);
    size_t dummy = decoder->has_dummy && decoder->at_start && bytes.length > 0 && bytes.text[0] == ' ';
    return (lw_string){bytes.text + dummy, bytes.length - dummy};
}

lw_status lw_decoder_push(const char **text, size_t *length, lw_decoder *decoder, lw_token token)
{
    const lw_vocabulary *vocabulary = decoder->vocabulary;
    *text = decoder->piece;
    *length = 0;
    if (!lw_vocabulary_holds(vocabulary, token)) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "token %d is not among the %zu of the vocabulary", token,
                       vocabulary->size);
    }
    if (!lw_vocabulary_is(vocabulary, token, LW_TOKEN_SPECIAL)) {
        lw_string bytes = lw_decoder_peek(decoder, token);
        decoder->at_start = false;
        *length = lw_utf8_repair_write(decoder->piece, &decoder->repair, bytes.text, bytes.length);
    }
    return LW_OK;
}

void lw_decoder_finish(const char **text, size_t *length, lw_decoder *decoder)
{
    *text = decoder->piece;
    *length = lw_utf8_repair_finish(decoder->piece, &decoder->repair);
    decoder->at_start = true;
}
