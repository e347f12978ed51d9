#include "stream/stream.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/api.h"
#include "base/error.h"

typedef struct request {
    lw_stream_options options;
    lw_recall_options recall;
    lw_budget budget;
} request;

static lw_status resolve(request *out, const lw_model *model, const lw_stream_options *given)
{
    if (!model) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the model is NULL");
    }
    *out = (request){.options = LW_STREAM_OPTIONS_INIT, .recall = LW_RECALL_OPTIONS_INIT};
    LW_TRY(lw_read_options(&out->options, given, "lw_stream_options"));
    if (out->options.recall) {
        LW_TRY(lw_read_options(&out->recall, out->options.recall, "lw_recall_options"));
        out->options.recall = &out->recall;
    }
    if (out->recall.tape_limit > 0 && out->recall.tape_limit < LW_TAPE_LEAST_LIMIT) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "the tape's limit is %" PRIu64 " bytes, but must be at least %d",
                       out->recall.tape_limit, LW_TAPE_LEAST_LIMIT);
    }
    return lw_budget_resolve(&out->budget, model, &out->options);
}

static lw_status allocate(lw_stream *stream)
{
    const lw_model *model = stream->model;
    size_t vocab = model->config.vocab;
    LW_TRY(lw_pages_claim(&stream->memory, lw_budget_logit_bytes(model), "the logits"));
    stream->residual = (float *)stream->memory.data;
    stream->logits = stream->residual + lw_residual_floats(&model->config);
    stream->history = (lw_history){(uint16_t *)(stream->logits + vocab), vocab, .sampled = -1};
    if (stream->budget.guided) {
        LW_TRY(lw_guide_create(&stream->guide, model->config.hidden, vocab));
    }
    if (stream->budget.recall_slots > 0) {
        stream->passages = lw_passages_create(stream->budget.recall_slots);
        if (!stream->passages) {
            return LW_ERROR_MEMORY;
        }
    }

    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    lw_model_state_shapes(shapes, model, &stream->budget.shape);
    return model->backend->ops->create_state(&stream->state, model->backend, shapes);
}

lw_status lw_stream_allocate(lw_stream **out, const lw_model *model, const lw_budget *budget)
{
    *out = lw_alloc(1, sizeof **out);
    if (!*out) {
        return LW_ERROR_MEMORY;
    }
    **out = (lw_stream){.model = model, .budget = *budget};
    lw_status status = allocate(*out);
    if (status != LW_OK) {
        lw_stream_free(*out);
        *out = NULL;
    }
    return status;
}

lw_status lw_stream_equip(lw_stream *stream, const lw_recall_options *recall)
{
    const lw_model *model = stream->model;
    stream->sampler.kernels = &model->kernels;
    LW_TRY(lw_pages_claim(&stream->sampler.scratch, lw_sampler_bytes(model->config.vocab), "sampling"));
    LW_TRY(lw_model_admit(model, stream->state, &stream->budget.shape, stream->budget.guided));
    return stream->passages ? lw_recorder_init(&stream->recorder, model->tokenizer, recall) : LW_OK;
}

lw_status lw_stream_resize(lw_stream *stream, const lw_budget *budget)
{
    const lw_model *model = stream->model;
    lw_wave_shape shapes[LW_ATTENTION_KINDS];
    lw_model_state_shapes(shapes, model, &budget->shape);
    lw_state *state = NULL;
    LW_TRY(model->backend->ops->create_state(&state, model->backend, shapes));
    lw_status status = lw_model_admit(model, state, &budget->shape, budget->guided);
    model->backend->ops->free_state(status == LW_OK ? stream->state : state);
    LW_TRY(status);
    stream->state = state;
    stream->budget.shape = budget->shape;
    return LW_OK;
}

lw_status lw_stream_set_slots(lw_stream *stream, size_t slots)
{
    lw_budget budget = stream->budget;
    LW_TRY(lw_budget_choose_slots(&budget, stream->model, slots));
    lw_passages *passages = lw_passages_create(budget.recall_slots);
    if (!passages) {
        return LW_ERROR_MEMORY;
    }
    lw_passages_copy(passages, stream->passages);
    free(stream->passages);
    stream->passages = passages;
    stream->budget = budget;
    return LW_OK;
}

lw_status lw_stream_create(lw_stream **out, const lw_model *model, const lw_stream_options *options)
{
    *out = NULL;
    request chosen;
    LW_TRY(resolve(&chosen, model, options));
    LW_TRY(lw_model_check_runnable(model));
    lw_stream *stream = NULL;
    LW_TRY(lw_stream_allocate(&stream, model, &chosen.budget));
    stream->seed = chosen.options.seed;
    lw_stream_seed(stream, stream->seed);
    lw_status status = lw_stream_equip(stream, &chosen.recall);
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
    lw_stream_free_draft(stream);
    lw_bookmarks_drop_from(&stream->bookmarks, 0);
    lw_pages_free(&stream->memory);
    lw_pages_free(&stream->sampler.scratch);
    lw_recorder_free(&stream->recorder);
    lw_guide_free(stream->guide);
    free(stream->passages);
    free(stream);
}

void lw_stream_reset(lw_stream *stream)
{
    stream->model->backend->ops->reset_state(stream->state);
    lw_stream_free_draft(stream);
    stream->tokens = 0;
    stream->skimmed = 0;
    stream->shown = 0;
    stream->poisoned = false;
    stream->is_untaught = false;
    stream->has_logits = false;
    lw_stream_seed(stream, stream->seed);
    lw_bookmarks_drop_from(&stream->bookmarks, 0);
    lw_recorder_reset(&stream->recorder);
    if (stream->passages) {
        lw_passages_clear(stream->passages);
    }
    if (stream->guide) {
        lw_guide_reset(stream->guide);
    }
}

void lw_stream_teach(lw_stream *stream, bool teaches)
{
    stream->is_untaught = !teaches;
}

lw_status lw_stream_check_unpoisoned(const lw_stream *stream)
{
    LW_TRY(stream->poisoned ? lw_model_check_device(stream->model) : LW_OK);
    return stream->poisoned
               ? LW_FAIL(LW_ERROR_NUMERIC,
                         "an earlier step of this stream failed, so it must be reset or restored")
               : LW_OK;
}

lw_status lw_stream_complete_logits(lw_stream *stream)
{
    stream->listed.count = 0;
    if (stream->shortlisted == 0 || !stream->has_logits) {
        return LW_OK;
    }
    lw_status status = lw_model_complete_logits(stream->logits, stream->model, stream->residual);
    stream->shortlisted = 0;
    stream->poisoned = status != LW_OK;
    stream->has_logits = status == LW_OK;
    return status;
}

lw_status lw_stream_settle(lw_stream *stream)
{
    lw_stream_end_draft(stream);
    lw_stream_free_draft(stream);
    return lw_stream_complete_logits(stream);
}

uint64_t lw_stream_filled_bytes(const lw_stream *stream)
{
    const lw_model *model = stream->model;
    return lw_budget_copy_bytes(model, &stream->budget) -
           lw_model_unfilled_bytes(model, &stream->budget.shape, lw_stream_seen(stream));
}

lw_status lw_stream_get_info(lw_stream_info *out, const lw_stream *stream)
{
    return lw_budget_report(out, stream->model, &stream->budget, stream->tokens, stream->skimmed);
}

lw_status lw_stream_plan(lw_stream_info *out, const lw_model *model, const lw_stream_options *options,
                         uint64_t tokens)
{
    request chosen;
    LW_TRY(resolve(&chosen, model, options));
    return lw_budget_report(out, model, &chosen.budget, tokens, 0);
}

const float *lw_stream_logits(const lw_stream *stream)
{
    return stream->has_logits ? stream->logits : NULL;
}

void lw_stream_seed(lw_stream *stream, uint64_t seed)
{
    stream->sampler.random = seed;
    lw_history_clear(&stream->history);
}

/* The same choice as among all the tokens, without a pass over them. */
static lw_token choose_listed(lw_stream *stream, const lw_sampling *settings)
{
    const lw_shortlist *listed = &stream->listed;
    float logits[LW_MOST_SHORTLIST];
    for (size_t i = 0; i < listed->count; i++) {
        logits[i] = stream->logits[listed->tokens[i]];
    }
    return listed
        ->tokens[lw_sampler_choose(&stream->sampler, settings, &stream->history, logits, listed->count)];
}

lw_status lw_stream_sample(lw_token *out, lw_stream *stream, const lw_sampling *sampling)
{
    lw_sampling settings;
    LW_TRY(lw_sampling_read(&settings, sampling, stream->model));
    if (!stream->has_logits) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "the stream has no logits to choose from: it must read a token first");
    }
    size_t wanted = lw_sampling_shortlist(&settings);
    if (wanted == 0 || wanted > stream->shortlisted) {
        LW_TRY(lw_stream_complete_logits(stream));
    }
    if (wanted > 0 && wanted <= stream->listed.count) {
        *out = choose_listed(stream, &settings);
    } else {
        *out = lw_sampler_choose(&stream->sampler, &settings, &stream->history, stream->logits,
                                 stream->model->candidates);
    }
    stream->history.sampled = *out;
    return LW_OK;
}
