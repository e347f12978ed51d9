#include "stream/stream.h"

#include <stdlib.h>

#include "base/api.h"
#include "base/error.h"

static lw_status resolve(lw_budget *budget, lw_stream_options *chosen, const lw_model *model,
                         const lw_stream_options *given)
{
    if (!model) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the model is NULL");
    }
    *chosen = (lw_stream_options)LW_STREAM_OPTIONS_INIT;
    LW_TRY(lw_read_options(chosen, given, "lw_stream_options"));
    return lw_budget_resolve(budget, model, chosen);
}

static lw_status allocate(lw_stream *stream)
{
    const lw_model *model = stream->model;
    size_t sampler_bytes = lw_sampler_bytes(model->config.vocab);
    LW_TRY(
        lw_pages_claim(&stream->memory, sampler_bytes + model->config.vocab * sizeof(float), "the logits"));
    stream->sampler = (lw_sampler){&model->kernels, stream->seed, stream->memory.data};
    stream->logits = (float *)(stream->memory.data + sampler_bytes);

    lw_turn_begin(model->turns);
    lw_status status =
        model->backend->ops->create_state(&stream->state, model->backend, &stream->budget.shape);
    lw_turn_end(model->turns);
    return status;
}

lw_status lw_stream_create(lw_stream **out, const lw_model *model, const lw_stream_options *options)
{
    *out = NULL;
    lw_budget budget;
    lw_stream_options chosen;
    LW_TRY(resolve(&budget, &chosen, model, options));
    if (!model->backend) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the model was loaded with describe_only, so it cannot run");
    }
    lw_stream *stream = lw_alloc(1, sizeof *stream);
    if (!stream) {
        return LW_ERROR_MEMORY;
    }
    *stream = (lw_stream){.model = model, .budget = budget, .seed = chosen.seed};
    lw_status status = allocate(stream);
    if (status != LW_OK) {
        lw_stream_free(stream);
        return status;
    }
    *out = stream;
    return LW_OK;
}

void lw_stream_free(lw_stream *stream)
{
    if (!stream) {
        return;
    }
    stream->model->backend->ops->free_state(stream->state);
    lw_pages_free(&stream->memory);
    free(stream);
}

void lw_stream_reset(lw_stream *stream)
{
    stream->model->backend->ops->reset_state(stream->state);
    stream->tokens = 0;
    stream->spoiled = false;
    stream->has_logits = false;
    stream->sampler.random = stream->seed;
}

lw_status lw_stream_get_info(lw_stream_info *out, const lw_stream *stream)
{
    return lw_budget_report(out, stream->model, &stream->budget, stream->tokens);
}

lw_status lw_stream_plan(lw_stream_info *out, const lw_model *model, const lw_stream_options *options,
                         uint64_t tokens)
{
    lw_budget budget;
    lw_stream_options chosen;
    LW_TRY(resolve(&budget, &chosen, model, options));
    return lw_budget_report(out, model, &budget, tokens);
}

const float *lw_stream_logits(const lw_stream *stream)
{
    return stream->has_logits ? stream->logits : NULL;
}

lw_status lw_stream_sample(lw_token *out, lw_stream *stream, const lw_sampling *sampling)
{
    lw_sampling settings;
    LW_TRY(lw_sampling_read(&settings, sampling));
    if (!stream->has_logits) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "the stream has no logits to choose from: it must read a token first");
    }
    /* Rows beyond the tokenizer's are padding. */
    size_t count = lw_min(stream->model->config.vocab, lw_tokenizer_size(stream->model->tokenizer));
    *out = lw_sampler_choose(&stream->sampler, &settings, stream->logits, count);
    return LW_OK;
}
