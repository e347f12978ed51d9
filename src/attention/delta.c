#include "attention/delta.h"

#include <math.h>
#include <stdatomic.h>

#include "attention/read/visible.h"

typedef struct delta_job {
    float *state;
    const lw_delta_shape *shape;
    const lw_delta_weights *weights;
    const lw_delta_tokens *tokens;
    const lw_kernels *kernels;
    atomic_bool refused;
} delta_job;

static bool is_bounded(const float *x, size_t count)
{
    int strays = 0;
    for (size_t i = 0; i < count; i++) {
        strays |= !(fabsf(x[i]) <= LW_LONGEST_VECTOR);
    }
    return !strays;
}

static void inspect(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    delta_job *j = context;
    const lw_delta_tokens *t = j->tokens;
    for (size_t row = begin; row < end; row++) {
        if (!is_bounded(t->inputs + row * t->input_stride, lw_delta_channels(j->shape)) ||
            !is_bounded(t->alphas + row * t->head_stride, j->shape->value_heads) ||
            !is_bounded(t->betas + row * t->head_stride, j->shape->value_heads)) {
            atomic_store(&j->refused, true);
        }
    }
}

/* In place, for 32 channels. */
static void convolve(const delta_job *j, size_t first)
{
    size_t past = j->shape->taps - 1;
    size_t channels = lw_delta_channels(j->shape);
    const lw_delta_tokens *t = j->tokens;
    const float *filter = j->weights->filter + first * j->shape->taps;
    float inputs[LW_MAX_DELTA_TAPS + LW_BLOCK][LW_PANEL];
    for (size_t i = 0; i < past; i++) {
        memcpy(inputs[i], j->state + i * channels + first, sizeof inputs[i]);
    }
    for (size_t row = 0; row < t->count; row++) {
        memcpy(inputs[past + row], t->inputs + row * t->input_stride + first, sizeof inputs[0]);
        float sums[LW_PANEL] = {0};
        for (size_t tap = 0; tap <= past; tap++) {
            for (size_t i = 0; i < LW_PANEL; i++) {
                sums[i] += filter[tap * LW_PANEL + i] * inputs[row + tap][i];
            }
        }
        memcpy(t->inputs + row * t->input_stride + first, sums, sizeof sums);
    }
    for (size_t i = 0; i < past; i++) {
        memcpy(j->state + i * channels + first, inputs[t->count + i], sizeof inputs[i]);
    }
}

/* An item is a head of queries, of keys or of values. */
static void prepare_heads(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const delta_job *j = context;
    const lw_delta_shape *shape = j->shape;
    size_t keyed = (size_t)2 * shape->key_heads;
    float ones[LW_MAX_DELTA_SIZE];
    for (size_t i = 0; i < LW_MAX_DELTA_SIZE; i++) {
        ones[i] = 1;
    }
    for (size_t head = begin; head < end; head++) {
        size_t size = head < keyed ? shape->key_size : shape->value_size;
        size_t first = lw_min(head, keyed) * shape->key_size + (head - lw_min(head, keyed)) * size;
        for (size_t channel = first; channel < first + size; channel += LW_PANEL) {
            convolve(j, channel);
        }
        float length = head < shape->key_heads ? 1 / sqrtf((float)size) : 1;
        for (size_t row = 0; row < j->tokens->count; row++) {
            float *x = j->tokens->inputs + row * j->tokens->input_stride + first;
            j->kernels->gate(x, ones, size, LW_GATE_SILU);
            if (head < keyed) {
                j->kernels->scale(x, length / sqrtf(j->kernels->dot(x, x, size) + LW_DELTA_EPSILON), size);
            }
        }
    }
}

static void finish_head(const delta_job *j, size_t head)
{
    size_t size = j->shape->value_size;
    for (size_t row = 0; row < j->tokens->count; row++) {
        size_t offset = row * j->tokens->out_stride + head * size;
        float *gate = j->tokens->gates + offset;
        float normed[LW_MAX_DELTA_SIZE];
        float scale = j->kernels->rms_norm(normed, j->tokens->out + offset, j->weights->norm, size,
                                           j->weights->epsilon);
        j->kernels->gate(gate, normed, size, LW_GATE_SILU);
        j->kernels->scale(gate, scale, size);
        memcpy(j->tokens->out + offset, gate, size * sizeof(float));
    }
}

static void run_heads(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    const delta_job *j = context;
    const lw_delta_shape *shape = j->shape;
    const lw_delta_tokens *t = j->tokens;
    size_t keys = (size_t)shape->key_heads * shape->key_size;
    float *matrices = j->state + (shape->taps - 1) * lw_delta_channels(shape);
    for (size_t head = begin; head < end; head++) {
        float decays[LW_BLOCK];
        float betas[LW_BLOCK];
        for (size_t row = 0; row < t->count; row++) {
            float alpha = t->alphas[row * t->head_stride + head] + j->weights->biases[head];
            decays[row] = expf(j->weights->rates[head] * (fmaxf(alpha, 0) + log1pf(expf(-fabsf(alpha)))));
            betas[row] = 1 / (1 + expf(-t->betas[row * t->head_stride + head]));
            /* Less would bring slow denormals. */
            decays[row] = decays[row] < LW_TINY ? 0 : decays[row];
            betas[row] = fmaxf(betas[row], LW_TINY);
        }
        size_t key_head =
            shape->tiled ? head % shape->key_heads : head / (shape->value_heads / shape->key_heads);
        for (size_t column = head * shape->value_size; column < (head + 1) * shape->value_size;
             column += LW_PANEL) {
            j->kernels->delta_rule(&(lw_delta_strip){.state = matrices + column * shape->key_size,
                                                     .key_size = shape->key_size,
                                                     .out = t->out + column,
                                                     .out_stride = t->out_stride,
                                                     .q = t->inputs + key_head * shape->key_size,
                                                     .k = t->inputs + keys + key_head * shape->key_size,
                                                     .v = t->inputs + 2 * keys + column,
                                                     .stride = t->input_stride,
                                                     .decays = decays,
                                                     .betas = betas,
                                                     .tokens = t->count});
        }
        finish_head(j, head);
    }
}

lw_status lw_delta_read(float *state, const lw_delta_shape *shape, const lw_delta_weights *weights,
                        const lw_delta_tokens *tokens, const lw_kernels *kernels, lw_thread_pool *pool)
{
    delta_job j = {.shape = shape, .weights = weights, .tokens = tokens, .kernels = kernels};
    j.state = state;
    lw_thread_pool_run(pool, tokens->count, 1, inspect, &j);
    if (atomic_load(&j.refused)) {
        return lw_wave_refuse();
    }
    lw_thread_pool_run(pool, (size_t)2 * shape->key_heads + shape->value_heads, 1, prepare_heads, &j);
    lw_thread_pool_run(pool, shape->value_heads, 1, run_heads, &j);
    return LW_OK;
}
