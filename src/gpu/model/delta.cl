/* A gated delta net, as attention/delta.h describes it. Each kernel takes its tokens in turn. */

FUNCTION uint32_t channels_of(const lw_delta_shape *shape)
{
    return 2 * shape->key_heads * shape->key_size + shape->value_heads * shape->value_size;
}

/* What cannot be taken counts as 0, in a step that then fails. */
FUNCTION float inspected(const lw_delta_arguments *a, float x)
{
    if (!(fabs(x) <= LW_LONGEST_VECTOR)) {
        raise_to(a->refusal, ~a->layer_name);
        return 0;
    }
    return x;
}

/* inputs = SiLU(convolution of the inputs). A thread for each channel. */
KERNEL(convolve, LW_GPU_THREADS)
{
    BEGIN(lw_delta_arguments);
    uint32_t channels = channels_of(&a.shape);
    uint32_t channel = GROUP * THREADS + THREAD;
    uint32_t past = a.shape.taps - 1;
    const GLOBAL float *filter = a.filter + channel / LW_PANEL * LW_PANEL * a.shape.taps + channel % LW_PANEL;
    for (uint32_t row = 0; channel < channels && row < a.tokens; row++) {
        float newer = inspected(&a, a.inputs[row * channels + channel]);
        float sum = filter[past * LW_PANEL] * newer;
        for (uint32_t tap = past; tap-- > 0;) {
            float older = a.state[tap * channels + channel];
            a.state[tap * channels + channel] = newer;
            sum += filter[tap * LW_PANEL] * older;
            newer = older;
        }
        a.inputs[row * channels + channel] = activation(sum, false);
    }
}

/* A work group for each value head, and a thread for each of its columns. */
KERNEL(delta_rule, LW_MAX_DELTA_SIZE)
{
    BEGIN(lw_delta_arguments);
    const lw_delta_shape shape = a.shape;
    uint32_t channels = channels_of(&shape);
    uint32_t keys = shape.key_heads * shape.key_size;
    uint32_t key_head = shape.tiled ? GROUP % shape.key_heads : GROUP / (shape.value_heads / shape.key_heads);
    bool is_there = THREAD < shape.value_size;
    uint32_t column = GROUP * shape.value_size + (is_there ? THREAD : 0);
    uint32_t rows = is_there ? shape.key_size : 0;
    GLOBAL float *state = a.state + (shape.taps - 1) * channels +
                          column / LW_PANEL * LW_PANEL * shape.key_size + column % LW_PANEL;

    for (uint32_t row = 0; row < a.tokens; row++) {
        const GLOBAL float *q = a.inputs + row * channels + key_head * shape.key_size;
        const GLOBAL float *k = q + keys;
        float q_squares = LW_DELTA_EPSILON;
        float k_squares = LW_DELTA_EPSILON;
        float recalled = 0;
        UNROLL_8 for (uint32_t i = 0; i < rows; i++)
        {
            q_squares += q[i] * q[i];
            k_squares += k[i] * k[i];
            recalled += k[i] * state[i * LW_PANEL];
        }
        float alpha = inspected(&a, a.alphas[row * a.head_stride + GROUP]) + a.biases[GROUP];
        float decay = exp(a.rates[GROUP] * (fmax(alpha, 0.0F) + log1p(exp(-fabs(alpha)))));
        float beta = 1 / (1 + exp(-inspected(&a, a.betas[row * a.head_stride + GROUP])));
        float k_scale = rsqrt(k_squares);
        float change =
            k_scale * beta * (a.inputs[row * channels + 2 * keys + column] - decay * k_scale * recalled);
        float out = 0;
        UNROLL_8 for (uint32_t i = 0; i < rows; i++)
        {
            float updated = decay * state[i * LW_PANEL] + k[i] * change;
            state[i * LW_PANEL] = updated;
            out += q[i] * updated;
        }
        out *= rsqrt(q_squares * (float)shape.key_size);
        float scale = rms_norm_scale(group_sum(crew, out * out), shape.value_size, a.epsilon);
        if (is_there) {
            uint32_t place = row * shape.value_heads * shape.value_size + column;
            a.out[place] = out * scale * a.norm_weight[THREAD] * activation(a.gates[place], false);
        }
    }
}
