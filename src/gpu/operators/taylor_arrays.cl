/* Members go from the caller's arrays to columns of floats, and results go back. A group turns 32 of them
 * over in shared memory, 32 items at a time. */
#include "gpu/operators/taylor.h"

#define SHARERS (LW_GPU_THREADS / LW_WARP) /* threads for each member */
#define TURNED_STRIDE (LW_WARP + 1)

typedef struct member {
    row_place place;
    bool exists;
    bool counts;
    GLOBAL float *packed; /* the first item of the group's first member */
} member;

FUNCTION member member_of_thread(const lw_members_arguments *a)
{
    uint32_t groups = a->members / LW_WARP;
    uint32_t first = GROUP % groups * LW_WARP;
    uint32_t index = first + THREAD / SHARERS;
    uint64_t unit = a->first_unit + GROUP / groups;
    member m;
    m.place.i = unit / a->kv_heads;
    m.place.j = unit % a->kv_heads * a->heads + index % a->heads;
    m.place.k = index / a->heads;
    m.exists = m.place.k < a->tokens;
    m.counts = m.exists && (!a->has_mask || a->mask[offset_at(a->mask_layout, m.place.i, m.place.k, 0)]);
    m.packed = a->packed + (uint64_t)(GROUP / groups) * a->planes * (1 + a->size) * a->members + first;
    return m;
}

FUNCTION GLOBAL float *total_of(const lw_members_arguments *a, row_place place)
{
    return (GLOBAL float *)a->totals + offset_at(a->totals_layout, place.i, place.j, place.k);
}

FUNCTION float inverse_of(float total)
{
    return total != 0 ? 1 / total : 0;
}

/* (1, factor * array), or with `divides` a query's load. A key that does not count is not even read. */
KERNEL(taylor_pack, LW_GPU_THREADS)
{
    BEGIN(lw_members_arguments);
    SHARED float turned_over[LW_WARP * TURNED_STRIDE];
    member m = member_of_thread(&a);
    uint32_t end = m.counts ? a.size : 0;
    uint32_t mine = 4 * (THREAD % SHARERS);
    float factor = a.divides && m.counts ? inverse_of(*total_of(&a, m.place)) : a.factor;
    float along = 0;
    for (uint32_t first = 0; first < a.size; first += LW_WARP) {
        four_floats items = load_items(ROW(array, m.place), first + mine, end);
        four_floats out = load_items(ROW(out, m.place), first + mine, a.divides ? end : 0);
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            turned_over[(mine + i) * TURNED_STRIDE + THREAD / SHARERS] = factor * items.at[i];
            along += factor * items.at[i] * out.at[i];
        }
        SYNC();
        for (uint32_t i = WARP; i < LW_WARP && first + i < a.size; i += SHARERS) {
            m.packed[(uint64_t)(1 + first + i) * a.members + LANE] = turned_over[i * TURNED_STRIDE + LANE];
        }
        SYNC();
    }
    along = combine(crew, along, SHARERS, false);
    if (mine == 0) {
        m.packed[THREAD / SHARERS] = !m.counts ? 0 : a.divides ? -along : 1;
    }
}

FUNCTION float over_planes(const lw_members_arguments *a, const GLOBAL float *at)
{
    float sum = 0;
    for (uint32_t plane = 0; plane < a->planes; plane++) {
        sum += at[(uint64_t)plane * (1 + a->size) * a->members];
    }
    return sum;
}

/* All but the first item, times the factor, or with `divides` over that item. */
KERNEL(taylor_unpack, LW_GPU_THREADS)
{
    BEGIN(lw_members_arguments);
    SHARED float turned_over[LW_WARP * TURNED_STRIDE];
    member m = member_of_thread(&a);
    uint32_t mine = 4 * (THREAD % SHARERS);
    float total = a.divides ? over_planes(&a, m.packed + THREAD / SHARERS) : 0;
    float factor = a.divides ? inverse_of(total) : a.factor;
    if (a.has_totals && m.exists && mine == 0) {
        *total_of(&a, m.place) = total;
    }
    for (uint32_t first = 0; first < a.size; first += LW_WARP) {
        for (uint32_t i = WARP; i < LW_WARP; i += SHARERS) {
            const GLOBAL float *at = m.packed + (uint64_t)(1 + first + i) * a.members + LANE;
            turned_over[i * TURNED_STRIDE + LANE] = first + i < a.size ? over_planes(&a, at) : 0;
        }
        SYNC();
        four_floats items;
        UNROLL
        for (uint32_t i = 0; i < 4; i++) {
            items.at[i] = m.counts ? factor * turned_over[(mine + i) * TURNED_STRIDE + THREAD / SHARERS] : 0;
        }
        store_items(ROW(array, m.place), first + mine, m.exists ? a.size : 0, items);
        SYNC();
    }
}
