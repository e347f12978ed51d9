/* Sorting, and picking the least of many values, with ties broken by index so as to be repeatable. */
#ifndef LW_BASE_SELECT_H
#define LW_BASE_SELECT_H

#include "base/numbers.h"

/* Ranks order by value, then by index. Negative values count as 0. */
static inline uint64_t lw_rank(float value, size_t index)
{
    return (uint64_t)lw_float_bits(value > 0 ? value : 0) << 32 | index;
}

static inline uint32_t lw_rank_index(uint64_t rank)
{
    return (uint32_t)rank;
}

static inline float lw_rank_value(uint64_t rank)
{
    return lw_bits_float((uint32_t)(rank >> 32));
}

/* Moves the `wanted` least of distinct ranks to the front, in no particular order, in linear time. */
void lw_select_least(uint64_t *ranks, size_t count, size_t wanted);

void lw_sort_ranks(uint64_t *ranks, size_t count);
void lw_sort_doubles(double *values, size_t count);

#endif
