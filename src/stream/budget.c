#include "stream/budget.h"

#include <inttypes.h>

#include "base/api.h"
#include "base/error.h"
#include "stream/stream.h"

enum {
    DEFAULT_REACH = 8192, /* the tokens that a state holds before any merge */
    WINDOW_SHARE = 32,    /* of the trained length */
    LEAST_DEFAULT_WINDOW = 256,
    MOST_DEFAULT_WINDOW = 1024,
    LEAST_DEFAULT_CELLS = 768,
    DEFAULT_HORIZON = 8192,
    DEFAULT_SLOTS = 256,
    LEAST_DEFAULT_SLOTS = 32, /* fewer would not hold a sentence */
    RECALL_SHARE = 3,         /* by default, recall takes at most a third of a given memory */
    EXACT_STEP = 1024         /* exact attention grows by a quarter at a time, in multiples of this */
};

/* Four such states, as a chat has with its snapshots, fit in 16 GB beside an 8B model's 8-bit weights. */
#define MOST_DEFAULT_BYTES (UINT64_C(3) << 29)

#define MOST_PLANNED_TOKENS (UINT64_C(1) << 32)

size_t lw_budget_logit_bytes(const lw_model *model)
{
    return model->config.vocab * (sizeof(float) + sizeof(uint16_t)) +
           lw_round_up(model->config.hidden, LW_PANEL) * sizeof(float);
}

uint64_t lw_budget_copy_bytes(const lw_model *model, const lw_wave_shape *shape, bool guided)
{
    return sizeof(lw_stream) + lw_model_state_bytes(model, shape) + lw_budget_logit_bytes(model) +
           (guided ? lw_guide_bytes(model->config.hidden, model->config.vocab) : 0) +
           (shape->recall_slots ? lw_passages_bytes(shape->recall_slots) : 0);
}

static uint64_t state_bytes(const lw_model *model, const lw_wave_shape *shape, bool guided)
{
    return lw_budget_copy_bytes(model, shape, guided) + lw_sampler_bytes(model->config.vocab) +
           (shape->recall_slots ? lw_tape_resident_bytes() : 0);
}

/* Recall slots are shown at the same ages as the newest cells. */
static size_t capacity(const lw_wave_shape *shape)
{
    return shape->sinks + shape->window + lw_max(shape->cells, shape->recall_slots);
}

static size_t greatest_capacity(const lw_model *model, const lw_stream_options *options)
{
    size_t trained = model->config.trained_length;
    return options->horizon ? lw_min(options->horizon, trained) : trained;
}

static bool fits(const lw_model *model, const lw_wave_shape *shape, const lw_stream_options *options)
{
    return capacity(shape) <= greatest_capacity(model, options) &&
           state_bytes(model, shape, options->guide) <= options->memory;
}

/* Takes the steps as often as the result fits, by bisection. */
static void grow_to_fit(lw_wave_shape *shape, size_t window_step, ptrdiff_t cell_step, const lw_model *model,
                        const lw_stream_options *options)
{
    for (size_t times = LW_MAX_TRAINED_LENGTH; times > 0; times /= 2) {
        ptrdiff_t cells = (ptrdiff_t)shape->cells + (ptrdiff_t)times * cell_step;
        lw_wave_shape larger = *shape;
        larger.window += times * window_step;
        larger.cells = (size_t)cells;
        if ((cells > 0 || cell_step == 0) && fits(model, &larger, options)) {
            *shape = larger;
        }
    }
}

/* Where every layer slides, the model has chosen the window. Pinned and recalled tokens take the place of up
 * to half of it. */
static size_t sliding_room(const lw_wave_shape *shape)
{
    return shape->window > LW_BLOCK ? (shape->window - LW_BLOCK) / 2 : 0;
}

/* The default slots give way to a small memory, and to a lack of room. */
static void choose_default_slots(lw_wave_shape *shape, const lw_model *model,
                                 const lw_stream_options *options)
{
    if (!options->recall || options->recall->slots) {
        return;
    }
    uint64_t memory = options->memory ? options->memory : UINT64_MAX;
    uint64_t without = state_bytes(model, shape, options->guide);
    size_t places = shape->slides ? sliding_room(shape) : greatest_capacity(model, options);
    size_t taken = shape->sinks + (shape->slides ? 0 : shape->window);
    shape->recall_slots = lw_min(DEFAULT_SLOTS, places - lw_min(places, taken));
    for (; shape->recall_slots >= LEAST_DEFAULT_SLOTS; shape->recall_slots /= 2) {
        uint64_t with = state_bytes(model, shape, options->guide);
        if (with <= memory && with - without <= memory / RECALL_SHARE) {
            return;
        }
    }
    shape->recall_slots = 0;
}

static lw_status check_memory(const lw_wave_shape *least, const lw_model *model,
                              const lw_stream_options *options)
{
    uint64_t memory = options->memory;
    uint64_t bytes = state_bytes(model, least, options->guide);
    if (bytes > memory) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "a memory of %" PRIu64
                       " bytes is too small: this model's least state%s%s takes %" PRIu64 " (%.1f MB)",
                       memory, options->guide ? " with the guide" : "",
                       least->sinks > LW_SINKS ? ", with the pinned tokens," : "", bytes,
                       (double)bytes / 1e6);
    }
    return LW_OK;
}

static lw_status choose_least_sizes(lw_wave_shape *shape, const lw_model *model,
                                    const lw_stream_options *options)
{
    if (options->window || options->cells) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "give either the memory, or the window and cells, not both");
    }
    shape->window = lw_min(LW_BLOCK, lw_max(1, model->config.trained_length / 2));
    shape->cells = options->attention == LW_ATTENTION_WAVE;
    return check_memory(shape, model, options);
}

/* A cell takes little more than half the bytes of a token in the window, and a recent token keeps a cell to
 * itself. So the window stays at one block, unless the cells would pass the trained length. */
static void spend_memory(lw_wave_shape *shape, const lw_model *model, const lw_stream_options *options)
{
    bool with_cells = options->attention == LW_ATTENTION_WAVE;
    if (with_cells) {
        grow_to_fit(shape, 0, 1, model, options);
    }
    if (!with_cells || capacity(shape) == greatest_capacity(model, options)) {
        grow_to_fit(shape, LW_BLOCK, with_cells ? -LW_BLOCK : 0, model, options);
    }
}

/* The least that the default comes to. It gives way where the trained length has no room for it. */
static void choose_sizes(lw_wave_shape *shape, const lw_model *model, const lw_stream_options *options)
{
    size_t trained = model->config.trained_length;
    size_t window = lw_min(lw_max(trained / WINDOW_SHARE, LEAST_DEFAULT_WINDOW), MOST_DEFAULT_WINDOW);
    size_t cells = LEAST_DEFAULT_CELLS;
    bool with_cells = options->attention == LW_ATTENTION_WAVE;
    shape->window = options->window;
    shape->cells = with_cells ? options->cells : 0;
    if (!with_cells) {
        window += cells;
        cells = 0;
    }

    size_t wanted = (shape->window ? 0 : window) + (shape->cells ? 0 : cells);
    size_t granted = lw_min(wanted, trained - lw_min(trained, capacity(shape)));
    if (!shape->window) {
        shape->window = lw_max(1, window * granted / wanted);
    }
    if (with_cells && !shape->cells) {
        shape->cells = lw_max(1, cells * granted / wanted);
    }
}

/* Grows what the caller left open, until the state holds as much as an ordinary engine would. Recalled tokens
 * come on top of all that it holds, and the model must not meet more than it was trained on. */
static void grow_to_default(lw_wave_shape *shape, const lw_model *model, const lw_stream_options *options)
{
    bool with_cells = options->attention == LW_ATTENTION_WAVE;
    if (with_cells ? options->cells : options->window) {
        return;
    }
    size_t room = greatest_capacity(model, options);
    lw_stream_options limits = *options;
    limits.memory = MOST_DEFAULT_BYTES;
    limits.horizon =
        (uint32_t)lw_min(room - lw_min(room - 1, shape->recall_slots), shape->sinks + DEFAULT_REACH);
    grow_to_fit(shape, !with_cells, with_cells, model, &limits);
}

static lw_status choose_horizon(lw_wave_shape *shape, size_t trained, size_t asked)
{
    if (capacity(shape) > trained && shape->sinks > LW_SINKS) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%zu pinned tokens do not fit: the model was trained on %zu tokens, and the rest of "
                       "the state needs %zu",
                       shape->sinks, trained, capacity(shape) - shape->sinks);
    }
    if (capacity(shape) > trained) {
        return LW_FAIL(
            LW_ERROR_ARGUMENT,
            "the window and %s may add up to %zu at most, since the model was trained on %zu tokens",
            shape->recall_slots > shape->cells ? "recall slots" : "cells",
            trained - lw_min(trained, shape->sinks), trained);
    }
    shape->horizon = asked ? asked : lw_min(trained, lw_max(DEFAULT_HORIZON, capacity(shape)));
    if (shape->horizon < capacity(shape) || shape->horizon > trained) {
        return LW_FAIL(
            LW_ERROR_ARGUMENT,
            "the horizon is %zu, but must be from %zu (the state's capacity) to %zu (the trained length)",
            shape->horizon, capacity(shape), trained);
    }
    return LW_OK;
}

static lw_status check_sliding_room(const lw_wave_shape *shape)
{
    size_t room = sliding_room(shape);
    if (shape->sinks + shape->recall_slots > lw_max(room, LW_SINKS)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%zu pinned tokens and %zu recall slots do not fit: every layer of this model sees "
                       "only %zu tokens, which leaves room for %zu",
                       shape->sinks, shape->recall_slots, shape->window, room);
    }
    return LW_OK;
}

static lw_status choose_fixed_shape(lw_wave_shape *shape, const lw_model *model,
                                    const lw_stream_options *options)
{
    shape->sinks = lw_max(LW_SINKS, options->pinned);
    shape->recall_slots = options->recall ? options->recall->slots : 0;
    if (shape->slides) {
        LW_TRY(check_sliding_room(shape));
    } else if (options->memory) {
        LW_TRY(choose_least_sizes(shape, model, options));
    } else {
        choose_sizes(shape, model, options);
    }
    choose_default_slots(shape, model, options);
    if (shape->slides) {
        shape->makes_room = true;
        return options->memory ? check_memory(shape, model, options) : LW_OK;
    }
    if (options->memory) {
        spend_memory(shape, model, options);
    } else {
        grow_to_default(shape, model, options);
    }
    return choose_horizon(shape, model->config.trained_length, options->horizon);
}

lw_status lw_budget_resolve(lw_budget *out, const lw_model *model, const lw_stream_options *options)
{
    *out = (lw_budget){options->attention, lw_model_wave_shape(model), options->guide};
    if (options->attention == LW_ATTENTION_EXACT) {
        out->shape.window = out->shape.slides ? out->shape.window : EXACT_STEP;
        return options->memory ? LW_FAIL(LW_ERROR_ARGUMENT,
                                         "exact attention grows with the input, so it takes no memory size")
                               : LW_OK;
    }
    if (options->attention != LW_ATTENTION_WAVE && options->attention != LW_ATTENTION_WINDOW) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%d is not a kind of attention", (int)options->attention);
    }
    return choose_fixed_shape(&out->shape, model, options);
}

bool lw_budget_equal(const lw_budget *one, const lw_budget *other)
{
    const lw_wave_shape *a = &one->shape;
    const lw_wave_shape *b = &other->shape;
    return one->attention == other->attention && one->guided == other->guided &&
           (one->attention == LW_ATTENTION_EXACT || a->window == b->window) && a->sinks == b->sinks &&
           a->cells == b->cells && a->recall_slots == b->recall_slots && a->horizon == b->horizon;
}

size_t lw_budget_window_for(const lw_budget *budget, uint64_t tokens)
{
    size_t window = budget->shape.window;
    while (budget->attention == LW_ATTENTION_EXACT && !budget->shape.slides && window < tokens) {
        window = lw_round_up(window + window / 4, EXACT_STEP);
    }
    return window;
}

lw_status lw_budget_report(lw_stream_info *out, const lw_model *model, const lw_budget *budget,
                           uint64_t tokens)
{
    bool exact = budget->attention == LW_ATTENTION_EXACT;
    if (exact && tokens > MOST_PLANNED_TOKENS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "exact attention holds at most %" PRIu64 " tokens",
                       MOST_PLANNED_TOKENS);
    }
    lw_wave_shape shape = budget->shape;
    shape.window = lw_budget_window_for(budget, tokens);
    lw_wave_census census = lw_wave_count(&shape, tokens);
    lw_stream_info info = {
        .size = sizeof info,
        .attention = budget->attention,
        .window = exact ? 0 : (uint32_t)shape.window,
        .cells = (uint32_t)shape.cells,
        .horizon = (uint32_t)shape.horizon,
        .tokens = tokens,
        .exact_tokens = census.exact,
        .folded_tokens = census.folded,
        .dropped_tokens = census.dropped,
        .state_bytes = state_bytes(model, &shape, budget->guided),
        .scratch_bytes = lw_model_attention_scratch_bytes(model, &shape) +
                         (budget->guided ? lw_model_guide_scratch_bytes(model) : 0),
        .pinned = (uint32_t)shape.sinks,
        .recall_slots = (uint32_t)shape.recall_slots,
        .guide_bytes = budget->guided ? lw_guide_bytes(model->config.hidden, model->config.vocab) : 0,
    };
    return lw_write_info(out, &info, "lw_stream_info");
}
