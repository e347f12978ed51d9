#include "use.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "tokenizer/toy.h"

enum {
    MOST_DECODED = 64,
    MOST_FED = 256
};

static bool encode(toy_tokens *out, const lw_tokenizer *tokenizer, lw_string text, lw_span_kind kind,
                   size_t step)
{
    lw_encoder *encoder = NULL;
    bool ok = fuzz_ok(lw_encoder_create(&encoder, tokenizer, toy_collect, out));
    for (size_t at = 0; ok && at < text.length; at += step) {
        ok = fuzz_ok(lw_encoder_write(encoder, text.text + at, lw_min(step, text.length - at), kind));
    }
    ok = ok && fuzz_ok(lw_encoder_finish(encoder));
    lw_encoder_free(encoder);
    return ok;
}

static void decode(const lw_tokenizer *tokenizer, const lw_token *tokens, size_t count)
{
    lw_decoder *decoder = NULL;
    lw_string piece;
    assert_ok(lw_decoder_create(&decoder, tokenizer));
    for (size_t i = 0; i < count; i++) {
        assert_ok(lw_decoder_push(&piece.text, &piece.length, decoder, tokens[i]));
        assert_true(lw_utf8_is_valid(piece.text, piece.length));
    }
    lw_decoder_finish(&piece.text, &piece.length, decoder);
    assert_true(lw_utf8_is_valid(piece.text, piece.length));
    lw_decoder_free(decoder);
}

static bool use_encoder(const lw_tokenizer *tokenizer, lw_string text, lw_span_kind kind)
{
    toy_tokens whole = {0};
    toy_tokens cut = {0};
    bool ok = encode(&whole, tokenizer, text, kind, text.length) &&
              encode(&cut, tokenizer, text, kind, 1 + text.length % 5);
    if (ok) {
        assert_int_equal(whole.count, cut.count);
        for (size_t i = 0; i < whole.count; i++) {
            assert_int_equal(whole.ids[i], cut.ids[i]);
            assert_true((size_t)whole.ids[i] < lw_tokenizer_size(tokenizer));
        }
        decode(tokenizer, whole.ids, whole.count);
    }
    free(whole.ids);
    free(cut.ids);
    return ok;
}

bool fuzz_use_tokenizer(const lw_tokenizer *tokenizer, lw_string text)
{
    size_t size = lw_tokenizer_size(tokenizer);
    assert_true(lw_tokenizer_bos(tokenizer) == -1 || (size_t)lw_tokenizer_bos(tokenizer) < size);
    lw_token all[MOST_DECODED];
    for (size_t i = 0; i < MOST_DECODED; i++) {
        all[i] = (lw_token)i;
    }
    decode(tokenizer, all, lw_min(size, MOST_DECODED));
    return use_encoder(tokenizer, text, LW_SPAN_TEXT) && use_encoder(tokenizer, text, LW_SPAN_TEMPLATE);
}

static lw_status check_span(void *user, const lw_span *span)
{
    const size_t *messages = user;
    assert_true(span->length > 0 && (span->kind == LW_SPAN_TEMPLATE || span->message < *messages));
    free(fuzz_copy((lw_string){span->text, span->length}));
    return LW_OK;
}

bool fuzz_use_template(const lw_tokenizer *tokenizer, const lw_chat_template *custom, lw_string text)
{
    const lw_message messages[] = {{"system", " Be brief. ", 11},
                                   {"user", text.text, text.length},
                                   {"assistant", "<think>so</think>\nOui, \xC3\xA7\x61.", 28},
                                   {"user", "", 0}};
    size_t count = LW_COUNT(messages);
    lw_chat_options options = LW_CHAT_OPTIONS_INIT;
    options.chat_template = custom;
    if (!fuzz_ok(lw_chat_render(tokenizer, messages, count, &options, check_span, &count))) {
        return false;
    }
    count = 1;
    options.after_reply = true;
    (void)fuzz_ok(lw_chat_render(tokenizer, &messages[1], count, &options, check_span, &count));
    return true;
}

bool fuzz_use_stream(lw_stream *stream, const lw_model *model, size_t tokens)
{
    lw_model_info about = LW_MODEL_INFO_INIT;
    assert_ok(lw_model_get_info(&about, model));
    lw_token fed[MOST_FED];
    assert_true(tokens <= MOST_FED);
    for (size_t i = 0; i < tokens; i++) {
        fed[i] = (lw_token)(i * 7 % about.vocab_size);
    }
    if (!fuzz_ok(lw_stream_feed(stream, fed, tokens, NULL, NULL)) || !lw_stream_logits(stream)) {
        return false;
    }
    for (size_t i = 0; i < about.vocab_size; i++) {
        assert_true(isfinite(lw_stream_logits(stream)[i]));
    }
    lw_sampling sampling = LW_SAMPLING_INIT;
    sampling.temperature = sampling.frequency_penalty = 1;
    lw_token token = 0;
    assert_ok(lw_stream_sample(&token, stream, &sampling));
    assert_true((size_t)token < lw_tokenizer_size(lw_model_tokenizer(model)));
    return true;
}

bool fuzz_describe_model(lw_model_info *out, const char *path)
{
    lw_model_options options = LW_MODEL_OPTIONS_INIT;
    options.threads = 1;
    options.describe_only = true;
    lw_model *model = NULL;
    if (!fuzz_ok(lw_model_load(&model, path, &options))) {
        return false;
    }
    *out = (lw_model_info)LW_MODEL_INFO_INIT;
    assert_ok(lw_model_get_info(out, model));

    const lw_recall_options recall = LW_RECALL_OPTIONS_INIT;
    const lw_stream_options plans[] = {{sizeof *plans, .guide = true, .recall = &recall},
                                       {sizeof *plans, .memory = 1 << 26, .recall = &recall},
                                       {sizeof *plans, .attention = LW_ATTENTION_WINDOW},
                                       {sizeof *plans, .attention = LW_ATTENTION_EXACT}};
    for (size_t i = 0; i < LW_COUNT(plans); i++) {
        lw_stream_info plan = LW_STREAM_INFO_INIT;
        if (fuzz_ok(lw_stream_plan(&plan, model, &plans[i], 100000))) {
            assert_int_equal(plan.exact_tokens + plan.folded_tokens + plan.dropped_tokens, plan.tokens);
            assert_true(plans[i].memory == 0 || plan.state_bytes <= plans[i].memory);
        }
    }
    lw_model_free(model);
    return true;
}

bool fuzz_run_model(const char *path, lw_weights weights)
{
    lw_model_options options = LW_MODEL_OPTIONS_INIT;
    options.threads = 1;
    options.weights = weights;
    lw_model *model = NULL;
    if (!fuzz_ok(lw_model_load(&model, path, &options))) {
        return false;
    }
    const lw_stream_options small = {sizeof small, .window = 2, .cells = 2};
    lw_stream *stream = NULL;
    lw_status status = lw_stream_create(&stream, model, &small);
    bool ok = fuzz_ok(status) && fuzz_use_stream(stream, model, 3);
    lw_stream_free(stream);
    lw_model_free(model);
    return ok;
}
