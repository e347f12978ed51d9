/* What longwave.Model needs beside the public API: hub names, sizes in words, and encoding at C's speed. */
#include <stdlib.h>

#include "base/c_locale.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/observer.h"
#include "base/wording.h"
#include "hub/models.h"
#include "tokenizer/tokens.h"

enum {
    SLICE_BYTES = 1 << 20 /* that are encoded between two looks for Ctrl-C */
};

/* `weights` is -1 if none were chosen. */
LW_API lw_status lw_python_open_model(lw_model **out, const char *name, const char *revision, int weights,
                                      uint32_t threads, const char *device, const lw_observer *observer);

LW_API lw_status lw_python_parse_size(uint64_t *out, const char *option, const char *text, uint64_t least,
                                      uint64_t most);

/* Free the tokens with lw_python_tokens_free(), whether or not this succeeds. */
LW_API lw_status lw_python_encode(lw_token **out, size_t *count, const lw_tokenizer *tokenizer,
                                  const char *text, size_t length, lw_span_kind kind,
                                  const lw_observer *observer);
LW_API void lw_python_tokens_free(lw_token *tokens);

static lw_status open_model(lw_model **out, const lw_model_request *request)
{
    lw_conversation_options usual = LW_CONVERSATION_OPTIONS_INIT;
    usual.observer = request->observer;
    lw_model *description = NULL;
    LW_TRY(lw_describe_model(&description, request, &usual));
    lw_status status = lw_check_machine(description, &usual, false);
    lw_model_free(description);
    return status == LW_OK ? lw_open_model(out, request) : status;
}

lw_status lw_python_open_model(lw_model **out, const char *name, const char *revision, int weights,
                               uint32_t threads, const char *device, const lw_observer *observer)
{
    lw_model_request request = {name, revision, weights >= 0, LW_MODEL_OPTIONS_INIT, observer};
    request.options.weights = weights >= 0 ? (lw_weights)weights : request.options.weights;
    request.options.threads = threads;
    request.options.device = device;
    locale_t hosts = lw_use_c_locale(); /* the hub compares names without their case */
    lw_status status = open_model(out, &request);
    uselocale(hosts);
    return status;
}

lw_status lw_python_parse_size(uint64_t *out, const char *option, const char *text, uint64_t least,
                               uint64_t most)
{
    locale_t hosts = lw_use_c_locale();
    lw_status status = lw_parse_size(out, option, text, least, most);
    uselocale(hosts);
    return status;
}

static lw_status encode(lw_encoder *encoder, const char *text, size_t length, lw_span_kind kind,
                        const lw_observer *observer)
{
    for (size_t at = 0; at < length; at += SLICE_BYTES) {
        LW_TRY(lw_check_cancelled(observer));
        LW_TRY(lw_encoder_write(encoder, text + at, lw_min(length - at, SLICE_BYTES), kind));
    }
    return lw_encoder_finish(encoder);
}

lw_status lw_python_encode(lw_token **out, size_t *count, const lw_tokenizer *tokenizer, const char *text,
                           size_t length, lw_span_kind kind, const lw_observer *observer)
{
    lw_token_list list = {0};
    lw_encoder *encoder = NULL;
    LW_TRY(lw_encoder_create(&encoder, tokenizer, lw_token_list_add, &list));
    lw_status status = encode(encoder, text, length, kind, observer);
    lw_encoder_free(encoder);
    *out = list.items;
    *count = list.count;
    return status;
}

void lw_python_tokens_free(lw_token *tokens)
{
    free(tokens);
}
