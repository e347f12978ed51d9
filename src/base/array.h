/* Arrays that grow. */
#ifndef LW_BASE_ARRAY_H
#define LW_BASE_ARRAY_H

#include <longwave/common.h>

/* Gives the array `items`, which may be NULL, room for `wanted` items, and keeps `capacity` up to date. It
 * grows by half at least, so adding items one by one takes linear time. Afterwards it is not NULL, and is
 * released with free(). After a failure both are as they were. */
#define LW_RESERVE(items, capacity, wanted) lw_reserve(&(items), &(capacity), wanted, sizeof *(items))

/* `pointer` is the address of the array's pointer. */
lw_status lw_reserve(void *pointer, size_t *capacity, size_t wanted, size_t item_bytes);

#endif
