/* Each warp makes one group from its threads' columns, unless `out` is NULL. */
FUNCTION void make_input(LOCAL float *crew, GLOBAL lw_input_group *out, float x, float norm_weight)
{
    float value = x * norm_weight;
    float squares = warp_sum(crew, x * x);
    float largest = warp_max(crew, fmax(fabs(value), fabs(value + lane_xor(crew, value, 1))));
    float code = rint(value * (largest > 0x1p-100F ? 127 / largest : 0));
    float sum = warp_sum(crew, code); /* NaN if a value is not finite */
    if (out) {
        uint32_t lane = THREAD % LW_WARP;
        out->values[lane] = value;
        out->codes[lane] = (int8_t)(isfinite(code) ? code : 0);
        if (lane == 0) {
            out->scale = largest / 127 + 0 * sum;
            out->sum = largest / 127 * sum;
            out->squares = squares;
        }
    }
}
