#include <longwave/text.h>

#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/utf8.h"
#include "tokenizer/stages/stage.h"
#include "tokenizer/tokenizer.h"

enum {
    CHUNK_BYTES = 4096
};

struct lw_encoder {
    lw_stage *stages;
    lw_batch batch;
    lw_utf8_repair repair;
    char repaired[LW_UTF8_REPAIRED_BYTES(CHUNK_BYTES)];
};

static lw_status build_stages(lw_encoder *encoder, const lw_tokenizer *tokenizer)
{
    const lw_vocabulary *vocabulary = &tokenizer->vocabulary;
    LW_TRY(lw_merger_prepend(&encoder->stages, vocabulary, &encoder->batch));
    if (vocabulary->alphabet == LW_ALPHABET_SENTENCEPIECE) {
        LW_TRY(lw_boundaries_prepend(&encoder->stages, vocabulary));
    }
    for (size_t rule = tokenizer->rule_count; rule-- > 0;) {
        LW_TRY(lw_splitter_prepend(&encoder->stages, tokenizer->rules[rule]));
    }
    LW_TRY(lw_spacer_prepend(&encoder->stages, tokenizer->metaspace));
    LW_TRY(lw_matcher_prepend(&encoder->stages, vocabulary, LW_ADDED_NORMALIZED, &encoder->batch));
    LW_TRY(lw_normalizer_prepend(&encoder->stages, &tokenizer->normalizer));
    return lw_matcher_prepend(&encoder->stages, vocabulary, LW_ADDED_RAW, &encoder->batch);
}

lw_status lw_encoder_create(lw_encoder **out, const lw_tokenizer *tokenizer, lw_tokens_fn on_tokens,
                            void *user)
{
    *out = NULL;
    if (!tokenizer || !on_tokens) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "an encoder needs a tokenizer and a callback");
    }
    lw_encoder *encoder = lw_alloc(1, sizeof *encoder);
    if (!encoder) {
        return LW_ERROR_MEMORY;
    }
    encoder->batch.on_tokens = on_tokens;
    encoder->batch.user = user;
    lw_status status = build_stages(encoder, tokenizer);
    if (status != LW_OK) {
        lw_encoder_free(encoder);
        return status;
    }
    *out = encoder;
    return LW_OK;
}

void lw_encoder_free(lw_encoder *encoder)
{
    if (!encoder) {
        return;
    }
    lw_stages_free(encoder->stages);
    free(encoder);
}

static void start_afresh(lw_encoder *encoder)
{
    for (lw_stage *stage = encoder->stages; stage; stage = stage->next) {
        stage->methods->reset(stage);
    }
    encoder->batch.count = 0;
    encoder->repair.count = 0;
}

/* Ends a public call: delivers the tokens that are ready or, after a failure, drops them. */
static lw_status conclude(lw_encoder *encoder, lw_status status)
{
    if (status == LW_OK) {
        status = lw_batch_deliver(&encoder->batch);
    }
    if (status != LW_OK) {
        start_afresh(encoder);
    }
    return status;
}

static lw_status write_chunks(lw_encoder *encoder, const char *text, size_t length, lw_span_kind kind)
{
    if (!text && length > 0) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the text to encode is NULL");
    }
    if (kind != LW_SPAN_TEXT && kind != LW_SPAN_TEMPLATE) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%d is not a kind of span", (int)kind);
    }
    for (size_t at = 0; at < length; at += CHUNK_BYTES) {
        size_t bytes = lw_min(length - at, CHUNK_BYTES);
        size_t repaired = lw_utf8_repair_write(encoder->repaired, &encoder->repair, text + at, bytes);
        LW_TRY(lw_stage_write(encoder->stages, encoder->repaired, repaired, kind));
    }
    return LW_OK;
}

lw_status lw_encoder_write(lw_encoder *encoder, const char *text, size_t length, lw_span_kind kind)
{
    return conclude(encoder, write_chunks(encoder, text, length, kind));
}

lw_status lw_encoder_flush(lw_encoder *encoder)
{
    size_t repaired = lw_utf8_repair_finish(encoder->repaired, &encoder->repair);
    lw_status status = lw_stage_write(encoder->stages, encoder->repaired, repaired, LW_SPAN_TEXT);
    return conclude(encoder, status == LW_OK ? lw_stage_cut(encoder->stages, LW_CUT_PIECE) : status);
}

lw_status lw_encoder_finish(lw_encoder *encoder)
{
    LW_TRY(lw_encoder_flush(encoder));
    start_afresh(encoder);
    return LW_OK;
}
