#include "base/select.h"

#include <stdlib.h>

void lw_select_least(uint64_t *ranks, size_t count, size_t wanted)
{
    size_t low = 0;
    size_t high = count;
    uint64_t seed = 0;
    while (low < wanted && wanted < high) {
        size_t pick = low + (size_t)(lw_random_unit(&seed) * (double)(high - low));
        uint64_t pivot = ranks[pick];
        ranks[pick] = ranks[high - 1];
        size_t split = low;
        for (size_t i = low; i < high - 1; i++) {
            uint64_t rank = ranks[i];
            ranks[i] = ranks[split];
            ranks[split] = rank;
            split += rank < pivot;
        }
        ranks[high - 1] = ranks[split];
        ranks[split] = pivot;
        if (split < wanted) {
            low = split + 1;
        } else {
            high = split;
        }
    }
}

static int compare_ranks(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

void lw_sort_ranks(uint64_t *ranks, size_t count)
{
    qsort(ranks, count, sizeof *ranks, compare_ranks);
}

static int compare_doubles(const void *a, const void *b)
{
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

void lw_sort_doubles(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
}
