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
    LARGE_MODEL_WIDTH = 1536, /* from about 1.5B parameters */
    SMALL_MODEL_SLOTS = 512,
    LARGE_MODEL_SLOTS = 1024,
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
           lw_residual_floats(&model->config) * sizeof(float);
}

uint64_t lw_budget_copy_bytes(const lw_model *model, const lw_budget *budget)
{
    return sizeof(lw_stream) + lw_model_state_bytes(model, &budget->shape) + lw_budget_logit_bytes(model) +
           (budget->guided ? lw_guide_bytes(model->config.hidden, model->config.vocab) : 0) +
           (budget->recall_slots ? lw_passages_bytes(budget->recall_slots) : 0);
}

static uint64_t state_bytes(const lw_model *model, const lw_budget *budget)
{
    return lw_budget_copy_bytes(model, budget) + lw_sampler_bytes(model->config.vocab) +
           (budget->recall_slots ? lw_tape_resident_bytes() : 0);
}

static size_t capacity(const lw_wave_shape *shape)
{
    return shape->sinks + shape->window + shape->cells;
}

static size_t greatest_capacity(const lw_model *model, const lw_stream_options *options)
{
    size_t trained = model->config.trained_length;
    return options->horizon ? lw_min(options->horizon, trained) : trained;
}

static bool fits(const lw_model *model, const lw_budget *budget, const lw_stream_options *options)
{
    return capacity(&budget->shape) <= greatest_capacity(model, options) &&
           state_bytes(model, budget) <= options->memory;
}

/* Takes the steps as often as the result fits, by bisection. */
static void grow_to_fit(lw_budget *budget, size_t window_step, ptrdiff_t cell_step, const lw_model *model,
                        const lw_stream_options *options)
{
    for (size_t times = LW_MAX_TRAINED_LENGTH; times > 0; times /= 2) {
        ptrdiff_t cells = (ptrdiff_t)budget->shape.cells + (ptrdiff_t)times * cell_step;
        lw_budget larger = *budget;
        larger.shape.window += times * window_step;
        larger.shape.cells = (size_t)cells;
        if ((cells > 0 || cell_step == 0) && fits(model, &larger, options)) {
            *budget = larger;
        }
    }
}

/* Where every layer slides, the model has chosen the window. Pinned tokens take the place of up to half of
 * it. */
static size_t sliding_room(const lw_wave_shape *shape)
{
    return shape->window > LW_BLOCK ? (shape->window - LW_BLOCK) / 2 : 0;
}

/* A small model is misled by more passages than it is helped by. */
static size_t slots_for(const lw_model *model)
{
    return model->config.hidden < LARGE_MODEL_WIDTH ? SMALL_MODEL_SLOTS : LARGE_MODEL_SLOTS;
}

/* Default recall gives way to a small memory. */
static bool affords_recall(const lw_budget *budget, const lw_model *model, uint64_t memory)
{
    lw_budget without = *budget;
    without.recall_slots = 0;
    uint64_t with = state_bytes(model, budget);
    return memory == 0 || (with <= memory && with - state_bytes(model, &without) <= memory / RECALL_SHARE);
}

lw_status lw_budget_choose_slots(lw_budget *budget, const lw_model *model, size_t slots)
{
    size_t trained = model->config.trained_length;
    if (slots > trained) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%zu recall slots do not fit: the model was trained on %zu tokens",
                       slots, trained);
    }
    size_t room = lw_max(LEAST_DEFAULT_SLOTS, (budget->shape.window + budget->shape.cells) / 2);
    budget->recall_slots = slots ? slots : lw_min(slots_for(model), room);
    return LW_OK;
}

static lw_status check_memory(const lw_budget *least, const lw_model *model, uint64_t memory)
{
    uint64_t bytes = state_bytes(model, least);
    if (bytes > memory) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "a memory of %" PRIu64
                       " bytes is too small: this model's least state%s%s takes %" PRIu64 " (%.1f MB)",
                       memory, least->guided ? " with the guide" : "",
                       least->shape.sinks > LW_SINKS ? ", with the pinned tokens," : "", bytes,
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
    return LW_OK;
}

/* A cell takes little more than half the bytes of a token in the window, and a recent token keeps a cell to
 * itself. So the window stays at one block, unless the cells would pass the trained length. */
static void spend_memory(lw_budget *budget, const lw_model *model, const lw_stream_options *options)
{
    bool with_cells = options->attention == LW_ATTENTION_WAVE;
    if (with_cells) {
        grow_to_fit(budget, 0, 1, model, options);
    }
    if (!with_cells || capacity(&budget->shape) == greatest_capacity(model, options)) {
        grow_to_fit(budget, LW_BLOCK, with_cells ? -LW_BLOCK : 0, model, options);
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

/* Grows what the caller left open, until the state holds as much as an ordinary engine would. */
static void grow_to_default(lw_budget *budget, const lw_model *model, const lw_stream_options *options)
{
    bool with_cells = options->attention == LW_ATTENTION_WAVE;
    if (with_cells ? options->cells : options->window) {
        return;
    }
    lw_stream_options limits = *options;
    lw_budget unpinned = *budget;
    unpinned.shape.sinks = LW_SINKS;
    limits.memory = MOST_DEFAULT_BYTES + state_bytes(model, budget) - state_bytes(model, &unpinned);
    limits.horizon = (uint32_t)lw_min(greatest_capacity(model, options), budget->shape.sinks + DEFAULT_REACH);
    grow_to_fit(budget, !with_cells, with_cells, model, &limits);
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
            "the window and cells may add up to %zu at most, since the model was trained on %zu tokens",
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
    if (shape->sinks > lw_max(room, LW_SINKS)) {
        return LW_FAIL(LW_ERROR_ARGUMENT,
                       "%zu pinned tokens do not fit: every layer of this model sees only %zu tokens, which "
                       "leaves room for %zu",
                       shape->sinks, shape->window, room);
    }
    return LW_OK;
}

static lw_status choose_fixed_shape(lw_budget *budget, const lw_model *model,
                                    const lw_stream_options *options)
{
    lw_wave_shape *shape = &budget->shape;
    shape->sinks = lw_max(LW_SINKS, options->pinned);
    if (shape->slides) {
        LW_TRY(check_sliding_room(shape));
    } else if (options->memory) {
        LW_TRY(choose_least_sizes(shape, model, options));
    } else {
        choose_sizes(shape, model, options);
    }
    size_t slots = options->recall ? options->recall->slots : 0;
    budget->recall_slots = slots;
    if (options->recall && !slots) {
        budget->recall_slots = slots_for(model);
        budget->recall_slots *= affords_recall(budget, model, options->memory);
    }
    LW_TRY(options->memory ? check_memory(budget, model, options->memory) : LW_OK);
    if (!shape->slides) {
        (options->memory ? spend_memory : grow_to_default)(budget, model, options);
        LW_TRY(choose_horizon(shape, model->config.trained_length, options->horizon));
    }
    return budget->recall_slots ? lw_budget_choose_slots(budget, model, slots) : LW_OK;
}

lw_status lw_budget_resolve(lw_budget *out, const lw_model *model, const lw_stream_options *options)
{
    *out = (lw_budget){options->attention, lw_model_wave_shape(model), .guided = options->guide};
    if (options->attention == LW_ATTENTION_EXACT) {
        out->shape.window = out->shape.slides ? out->shape.window : EXACT_STEP;
        return options->memory ? LW_FAIL(LW_ERROR_ARGUMENT,
                                         "exact attention grows with the input, so it takes no memory size")
                               : LW_OK;
    }
    if (options->attention != LW_ATTENTION_WAVE && options->attention != LW_ATTENTION_WINDOW) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "%d is not a kind of attention", (int)options->attention);
    }
    return choose_fixed_shape(out, model, options);
}

bool lw_budget_equal(const lw_budget *one, const lw_budget *other)
{
    const lw_wave_shape *a = &one->shape;
    const lw_wave_shape *b = &other->shape;
    return one->attention == other->attention && one->guided == other->guided &&
           (one->attention == LW_ATTENTION_EXACT || a->window == b->window) && a->sinks == b->sinks &&
           a->cells == b->cells && !one->recall_slots == !other->recall_slots && a->horizon == b->horizon;
}

size_t lw_budget_reach(const lw_budget *budget)
{
    /* Each sliding layer sees what the one before it saw. */
    return lw_max(DEFAULT_REACH, budget->shape.slides ? 2 * budget->shape.window : budget->shape.horizon);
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
                           uint64_t tokens, uint64_t skimmed)
{
    bool exact = budget->attention == LW_ATTENTION_EXACT;
    if (exact && tokens > MOST_PLANNED_TOKENS) {
        return LW_FAIL(LW_ERROR_ARGUMENT, "exact attention holds at most %" PRIu64 " tokens",
                       MOST_PLANNED_TOKENS);
    }
    lw_budget grown = *budget;
    grown.shape.window = lw_budget_window_for(budget, tokens);
    const lw_wave_shape shape = grown.shape;
    lw_wave_census census = lw_wave_count(&shape, tokens - skimmed);
    lw_stream_info info = {
        .size = sizeof info,
        .attention = budget->attention,
        .window = exact ? 0 : (uint32_t)shape.window,
        .cells = (uint32_t)shape.cells,
        .horizon = (uint32_t)shape.horizon,
        .tokens = tokens,
        .exact_tokens = census.exact,
        .folded_tokens = census.folded,
        .dropped_tokens = census.dropped + skimmed,
        .state_bytes = state_bytes(model, &grown),
        .scratch_bytes = lw_model_attention_scratch_bytes(model, &shape) +
                         (budget->guided ? lw_model_guide_scratch_bytes(model) : 0),
        .pinned = (uint32_t)shape.sinks,
        .recall_slots = (uint32_t)budget->recall_slots,
        .guide_bytes = budget->guided ? lw_guide_bytes(model->config.hidden, model->config.vocab) : 0,
        .skimmed_tokens = skimmed,
    };
    return lw_write_info(out, &info, "lw_stream_info");
}
