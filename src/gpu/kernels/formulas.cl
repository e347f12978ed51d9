/* Scalar formulas that several kernels use. src/kernels/plain/ has their meaning. */

#define LOG2_E 1.44269504F

FUNCTION uint32_t ceil_div(uint32_t n, uint32_t unit)
{
    return (n + unit - 1) / unit;
}

/* limit * tanh(x / limit), and NaN unless x is finite. */
FUNCTION float capped(float x, float limit)
{
    return limit * tanh(x / limit) + 0 * x;
}

/* NaN if the squares overflowed: a scale of 0 would hide that. */
FUNCTION float rms_norm_scale(float squares, uint32_t length, float epsilon)
{
    return isfinite(squares) ? rsqrt(squares / (float)length + epsilon) : NAN;
}

/* Both gates are x * sigmoid(z). */
FUNCTION float activation(float x, bool gelu)
{
    float z = gelu ? 2 * 0.797884561F * x * (1 + 0.044715F * x * x) : x;
    return x / (1 + exp(-z));
}

typedef struct pair {
    float x;
    float y;
} pair;

/* Torus RoPE: rotates by `phase`, of which 2^64 is a whole turn. */
FUNCTION pair rotated(float x, float y, uint64_t phase)
{
    float half_turns = (float)(int32_t)(phase >> 32) * 0x1p-31F;
    float sine = sinpi(half_turns);
    float cosine = cospi(half_turns);
    pair out = {x * cosine - y * sine, y * cosine + x * sine};
    return out;
}
