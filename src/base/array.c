#include "base/array.h"

#include "base/memory.h"
#include "base/numbers.h"

enum {
    LEAST_GROWTH = 16
};

lw_status lw_reserve(void *pointer, size_t *capacity, size_t wanted, size_t item_bytes)
{
    if (*capacity > 0 && wanted <= *capacity) {
        return LW_OK;
    }
    size_t larger = lw_max(wanted, *capacity + *capacity / 2 + LEAST_GROWTH);
    void *items = NULL;
    memcpy(&items, pointer, sizeof items); /* the pointer has another type */
    items = lw_resize(items, larger, item_bytes);
    if (!items) {
        return LW_ERROR_MEMORY;
    }
    memcpy(pointer, &items, sizeof items);
    *capacity = larger;
    return LW_OK;
}
