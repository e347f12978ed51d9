/* Taking tokens into the state. */

/* What f16 cannot hold stays out. The step then fails; see inspect_tokens(). */
FUNCTION uint16_t storable(float x)
{
    return (uint16_t)f16_of_float(fabs(x) <= LW_LONGEST_VECTOR ? x : 0);
}

FUNCTION void store_pair(const lw_gpu_shape *shape, const head *h, uint32_t slot, uint32_t i, pair key,
                         pair value)
{
    kv_tile t = tile_at(shape, h, slot);
    *key_item(&t, shape->width, slot, i) = storable(key.x);
    *key_item(&t, shape->width, slot, i + shape->width / 2) = storable(key.y);
    *value_item(&t, slot, 2 * i) = storable(value.x);
    *value_item(&t, slot, 2 * i + 1) = storable(value.y);
}

/* Stores every `step`th pair of a head's keys and values. Padding is zeros already. */
FUNCTION void store_tokens(const lw_read_arguments *a, const head *h, uint32_t head_index, uint32_t first,
                           uint32_t step)
{
    uint32_t pairs = a->shape.head_size / 2;
    for (uint32_t item = first; item < a->tokens * pairs; item += step) {
        uint32_t token = item / pairs;
        uint32_t i = item % pairs;
        uint32_t offset = token * a->kv_stride + head_index * a->shape.head_size;
        uint64_t position = a->visible->position + token;
        pair key = rotated(a->k[offset + i], a->k[offset + pairs + i], position * a->rope->increments[i]);
        pair value = {a->v[offset + 2 * i], a->v[offset + 2 * i + 1]};
        store_pair(&a->shape, h, a->visible->first_slot + token, i, key, value);
        if (position < a->shape.sinks) {
            store_pair(&a->shape, h, a->shape.first_slots[LW_REGION_SINKS] + (uint32_t)position, i, key,
                       value);
        }
    }
}

/* Refuses vectors that are too long, and adds the energy of the queries that the next choice of merges will
 * use. One work group does this for a head. */
FUNCTION void inspect_tokens(const lw_read_arguments *a, const head *h, uint32_t head_index)
{
    uint32_t size = a->shape.head_size;
    uint32_t rows = a->tokens * a->shape.group;
    for (uint32_t i = THREAD; i < size && a->visible->sampled_rows > 0; i += THREADS) {
        float energy = 0;
        UNROLL_8 for (uint32_t row = 0; row < min(rows, a->visible->sampled_rows); row++)
        {
            float x = a->q[row_offset(a, head_index, row) + i] * query_factor(a, row, i);
            energy += fabs(x) <= LW_LONGEST_VECTOR ? x * x : 0;
        }
        h->energy[padded_place(&a->shape, i)] += energy;
    }
    for (uint32_t vector = THREAD; vector < rows + 2 * a->tokens; vector += THREADS) {
        uint32_t of_pair = (vector - rows) / 2 * a->kv_stride + head_index * size;
        const GLOBAL float *x = vector < rows ? a->q + row_offset(a, head_index, vector)
                                              : ((vector - rows) % 2 ? a->v : a->k) + of_pair;
        float squares = 0;
        _Pragma("unroll 32") for (uint32_t i = 0; i < size; i++)
        {
            squares += x[i] * x[i];
        }
        float scale = vector < rows ? query_factor(a, vector, 0) : 1;
        if (!(squares * scale * scale <= LW_LONGEST_VECTOR * LW_LONGEST_VECTOR)) {
            raise_to(a->refusal, ~a->layer_name);
        }
    }
}

/* The work groups are shared among the heads. */
KERNEL(take, LW_GPU_THREADS)
{
    BEGIN(lw_read_arguments);
    uint32_t each = GROUPS / a.shape.heads;
    head h = head_at(a.state, &a.shape, a.layer, GROUP / each);
    store_tokens(&a, &h, GROUP / each, GROUP % each * THREADS + THREAD, each * THREADS);
}
