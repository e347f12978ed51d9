#include "stream/draft/draft.h"

#include <stdlib.h>

#include "stream/stream.h"

/* What a guide learns cannot be undone, and other shards would have to follow. */
bool lw_stream_takes_drafts(const lw_stream *stream)
{
    const lw_model *model = stream->model;
    return model->backend->ops->begin_draft && model->step == lw_model_step && !model->shard.reduce &&
           !stream->guide;
}

static void carve(lw_reply_draft *draft, lw_carver *memory, const lw_model *model)
{
    draft->logits = lw_carve(memory, (1 + LW_MOST_DRAFT) * model->config.vocab, sizeof(float));
    draft->residuals =
        lw_carve(memory, (1 + LW_MOST_DRAFT) * lw_residual_floats(&model->config), sizeof(float));
    draft->rows = lw_carve(memory, lw_draft_floats(&model->config, &model->shard), sizeof(float));
}

static lw_reply_draft *make_draft(const lw_model *model)
{
    lw_carver measure = {0};
    carve(&(lw_reply_draft){0}, &measure, model);
    lw_reply_draft *draft = lw_alloc(1, sizeof *draft);
    if (!draft || lw_pages_reserve(&draft->memory, measure.used, "a draft") != LW_OK) {
        free(draft);
        return NULL;
    }
    carve(draft, &(lw_carver){.base = draft->memory.data}, model);
    return draft;
}

void lw_stream_propose(lw_stream *stream, const lw_token *tokens, size_t count)
{
    lw_stream_end_draft(stream);
    stream->draft = stream->draft || count == 0 ? stream->draft : make_draft(stream->model);
    if (stream->draft) {
        stream->draft->proposed = lw_min(count, LW_MOST_DRAFT);
        memcpy(stream->draft->tokens + 1, tokens, stream->draft->proposed * sizeof *tokens);
    }
}

bool lw_stream_foresees(const lw_stream *stream, lw_token token)
{
    const lw_reply_draft *draft = stream->draft;
    return draft && draft->kept < draft->read && draft->tokens[1 + draft->kept] == token;
}

void lw_stream_end_draft(lw_stream *stream)
{
    lw_reply_draft *draft = stream->draft;
    if (draft && draft->read > 0) {
        const lw_model *model = stream->model;
        lw_fair_lock_acquire(model->lock);
        model->backend->ops->end_draft(model->backend, stream->state, draft->kept);
        lw_fair_lock_release(model->lock);
        draft->read = draft->kept = 0;
    }
}

void lw_stream_free_draft(lw_stream *stream)
{
    if (stream->draft) {
        lw_pages_free(&stream->draft->memory);
        free(stream->draft);
        stream->draft = NULL;
    }
}

/* It ends with the block, and must not make exact attention grow before its time. */
void lw_draft_extend(lw_step_part *part, const lw_stream *stream, size_t most)
{
    lw_reply_draft *draft = stream->draft;
    size_t count = lw_min(lw_min(draft->proposed, most), lw_wave_room(lw_stream_seen(stream)) - 1);
    size_t window =
        lw_max(stream->budget.shape.window, lw_budget_window_for(&stream->budget, stream->tokens + 1));
    while (count > 0 && lw_budget_window_for(&stream->budget, stream->tokens + 1 + count) > window) {
        count--;
    }
    draft->proposed = 0;
    if (count > 0) {
        draft->tokens[0] = part->tokens[0];
        draft->shortlist = part->shortlist;
        part->tokens = draft->tokens;
        part->count = part->logit_rows = 1 + count;
        part->logits = draft->logits;
        part->residual = draft->residuals;
        part->drafted = count;
    }
}

void lw_draft_show(lw_stream *stream)
{
    const lw_reply_draft *draft = stream->draft;
    size_t vocab = stream->model->config.vocab;
    size_t floats = lw_residual_floats(&stream->model->config);
    memcpy(stream->logits, draft->logits + draft->kept * vocab, vocab * sizeof(float));
    memcpy(stream->residual, draft->residuals + draft->kept * floats, floats * sizeof(float));
    stream->shortlisted = draft->shortlist;
}
