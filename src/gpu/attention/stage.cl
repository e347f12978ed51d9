/* For attention as an operator, on a caller's arrays. Each kernel has a thread for each item. */

typedef struct staged {
    bool is_there;
    bool counts;
    int64_t in_array;
    uint32_t in_rows;
} staged;

FUNCTION staged own_item(const lw_stage_arguments *a)
{
    uint32_t index = GROUP * THREADS + THREAD;
    uint32_t row = index / (a->heads * a->size);
    uint32_t column = index % (a->heads * a->size);
    uint32_t place = row < a->count ? a->places[row] : 0;
    bool counts = (int32_t)place >= 0;
    int64_t token = counts ? place : ~place;
    staged s = {row < a->count, counts,
                column / a->size * a->strides[0] + token * a->strides[1] + column % a->size * a->strides[2],
                row * a->stride + column};
    return s;
}

KERNEL(stage_in, LW_GPU_THREADS)
{
    BEGIN(lw_stage_arguments);
    staged s = own_item(&a);
    if (s.is_there && a.type == LW_F32) {
        a.rows[s.in_rows] = ((const GLOBAL float *)a.array)[s.in_array];
    } else if (s.is_there) {
        uint32_t bits = ((const GLOBAL uint16_t *)a.array)[s.in_array];
        a.rows[s.in_rows] = a.type == LW_F16 ? float_of_f16(bits) : float_of_bf16(bits);
    }
}

KERNEL(stage_out, LW_GPU_THREADS)
{
    BEGIN(lw_stage_arguments);
    staged s = own_item(&a);
    float x = s.is_there && s.counts ? a.rows[s.in_rows] : 0;
    if (s.is_there && a.type == LW_F32) {
        ((GLOBAL float *)a.array)[s.in_array] = x;
    } else if (s.is_there) {
        ((GLOBAL uint16_t *)a.array)[s.in_array] =
            (uint16_t)(a.type == LW_F16 ? f16_of_float(x) : bf16_of_float(x));
    }
}

FUNCTION GLOBAL uint32_t *own_word(const lw_collect_arguments *a, uint32_t index)
{
    uint32_t record = index / a->words;
    uint64_t offset = record / a->inner * a->strides[0] + record % a->inner * a->strides[1];
    return (GLOBAL uint32_t *)(a->records + offset) + index % a->words;
}

KERNEL(collect, LW_GPU_THREADS)
{
    BEGIN(lw_collect_arguments);
    uint32_t index = GROUP * THREADS + THREAD;
    if (index < a.count * a.words) {
        a.out[index] = *own_word(&a, index);
    }
}

/* The reverse, from a note that has one record for all. */
KERNEL(stamp, LW_GPU_THREADS)
{
    BEGIN(lw_collect_arguments);
    uint32_t index = GROUP * THREADS + THREAD;
    if (index < a.count * a.words) {
        *own_word(&a, index) = a.out[index % a.words];
    }
}
