/* A runtime's own objects for programs and kernels, by the address of their description. */
#ifndef LW_GPU_RUNTIME_HANDLES_H
#define LW_GPU_RUNTIME_HANDLES_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LW_MOST_HANDLES = 512 /* several times as many as there are kernels */
};

typedef struct lw_handles {
    const void *keys[LW_MOST_HANDLES];
    void *values[LW_MOST_HANDLES];
} lw_handles;

/* The place of a key's handle, which is NULL at first. */
static inline void **lw_handle_of(lw_handles *handles, const void *key)
{
    size_t at = (uintptr_t)key / sizeof(void *) % LW_MOST_HANDLES;
    for (size_t tried = 0; handles->keys[at] && handles->keys[at] != key; tried++) {
        assert(tried < LW_MOST_HANDLES);
        at = (at + 1) % LW_MOST_HANDLES;
    }
    handles->keys[at] = key;
    return &handles->values[at];
}

#endif
